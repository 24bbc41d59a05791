"""The pendulum scene of Yang et al. (2021): its angle and the light cause its shadow.

The scene is the unit square, with y pointing up. The light is far away, so its rays are parallel.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph

CONCEPTS = ("angle", "light", "shadow_length", "shadow_position")
TRUTH = Graph(CONCEPTS, [[0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0]])
#: The share of the picture's height, from the top, that holds the light and the pendulum.
SKY = 0.8

_PIVOT_X, _PIVOT_Y, _ROD, _BALL = 0.5, 0.74, 0.36, 0.07
_SUN_Y, _SUN, _GROUND, _SHADOW = 0.9, 0.08, 0.1, 0.045
#: The rays' run over their drop, for a light one unit right of the pivot.
_SLANT = 1.1


@dataclass(frozen=True)
class Scenes:
    """The exogenous factors of n scenes, from which any counterfactual can be drawn."""

    angle: Floats  # radians from the vertical
    light: Floats  # the sun's x
    #: (n, 2): what uneven ground adds to the shadow's length and position.
    ground: Floats

    @classmethod
    def draw(cls, n: int, seed: int, roughness: float = 0.015) -> "Scenes":
        """Draw scenes at random. Without roughness, the shadow is an exact function."""
        rng = np.random.default_rng(seed)
        angle, light = rng.uniform(-0.7, 0.7, n), rng.uniform(0.15, 0.85, n)
        return cls(angle, light, rng.normal(0, roughness, (n, 2)))

    def labels(self, do: Mapping[str, float] | None = None) -> pd.DataFrame:
        """Return each scene's concepts, after fixing those in `do`."""
        do = do or {}
        angle = np.full_like(self.angle, do["angle"]) if "angle" in do else self.angle
        light = np.full_like(self.light, do["light"]) if "light" in do else self.light
        top, bottom = (
            x - (y - _GROUND) * _SLANT * (light - _PIVOT_X)
            for x, y in ((_PIVOT_X, _PIVOT_Y), _ball(angle))
        )
        length = np.abs(top - bottom) + 2 * _BALL + self.ground[:, 0]
        position = (top + bottom) / 2 + self.ground[:, 1]
        values = dict(zip(CONCEPTS, (angle, light, length, position), strict=True))
        return pd.DataFrame(values).assign(**do)


def render(labels: pd.DataFrame, size: int = 32) -> Floats:
    """Return smooth-edged colour images, (n, size, size, 3), with values from 0 to 1."""
    angle, light, length, position = labels[list(CONCEPTS)].to_numpy().T[..., None, None]
    x = ((np.arange(size) + 0.5) / size)[None, None, :]
    y = 1 - x.transpose(0, 2, 1)
    ball_x, ball_y = _ball(angle)
    along = np.clip((x - _PIVOT_X) * np.sin(angle) - (y - _PIVOT_Y) * np.cos(angle), 0, _ROD)
    rod = np.hypot(x - _PIVOT_X - along * np.sin(angle), y - _PIVOT_Y + along * np.cos(angle))
    shadow = np.maximum(np.abs(x - position) - length / 2, np.abs(y - _GROUND) - _SHADOW)
    image = np.ones((len(labels), size, size, 3))
    for outside, colour in (  # each shape as the distance outside its edge
        (np.hypot(x - light, y - _SUN_Y) - _SUN, (1.0, 0.6, 0.0)),
        (rod - 0.015, (0.3, 0.3, 0.3)),
        (np.hypot(x - ball_x, y - ball_y) - _BALL, (0.75, 0.1, 0.15)),
        (shadow, (0.15, 0.15, 0.2)),
    ):
        cover = np.clip(0.5 - outside * size, 0, 1)[..., None]
        image += cover * (np.array(colour) - image)
    return image


def _ball(angle: Floats) -> tuple[Floats, Floats]:
    return _PIVOT_X + _ROD * np.sin(angle), _PIVOT_Y - _ROD * np.cos(angle)
