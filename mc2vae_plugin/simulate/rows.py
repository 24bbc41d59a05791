"""Whose visit each simulated row is, and at which site or in which arm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.simulate.design import Design

#: A site's shift in standard deviations, and the logarithm of its scale, are normal draws.
_SITE_SHIFT, _SITE_LOG_SCALE = 0.5, 0.2
#: An arm's shift, in standard deviations of its target's noise.
_ARM_SHIFT = (1.0, 2.0)


@dataclass(frozen=True)
class Rows:
    """Arrays with an entry a row, numbered from 0. A subject's visits follow one another."""

    subject: Ints
    visit: Ints
    site: Ints
    #: 0 is the control.
    arm: Ints
    #: The channel on which each arm from 1 acts.
    targets: tuple[int, ...] = ()

    @classmethod
    def independent(cls, count: int) -> "Rows":
        """Return one visit a subject, all alike."""
        zeros = np.zeros(count, dtype=np.int64)
        return cls(np.arange(count), zeros, zeros, zeros)

    @classmethod
    def draw(cls, design: Design, rng: np.random.Generator) -> "Rows":
        """Draw who stays how long. Sites and arms are of equal size."""
        stay = np.full(design.subjects, design.visits)
        if design.dropout:
            stay = np.minimum(stay, rng.geometric(design.dropout, design.subjects))
        subject, visit = np.nonzero(np.arange(design.visits) < stay[:, None])
        targets = rng.permutation(design.channels)[: design.arms].tolist() if design.arms else []
        site, arm = subject % design.sites, subject % (design.arms + 1)
        return cls(subject, visit, site, arm, tuple(targets))

    def noise(self, draw: Callable[[int], Floats], lasting: float) -> Floats:
        """Return unit noise from `draw(rows)`, of whose variance `lasting` stays with a subject."""
        fresh = draw(len(self.subject))
        if not lasting:
            return fresh
        own = draw(self.subject[-1] + 1)[self.subject]
        return np.asarray(np.sqrt(1 - lasting) * fresh + np.sqrt(lasting) * own)

    def vary_by_site(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Give each column of `values` its own shift and scale at each site."""
        if not self.site.any():
            return values
        shape = self.site.max() + 1, values.shape[1]
        shift = rng.normal(0.0, _SITE_SHIFT, shape) * values.std(axis=0)
        scale = rng.lognormal(0.0, _SITE_LOG_SCALE, shape)
        return np.asarray(values * scale[self.site] + shift[self.site])

    def interventions(
        self, first_latent: Ints, latents: int, rng: np.random.Generator
    ) -> tuple[Floats, Bools]:
        """Return what the arms add to each latent, and where they cut it from its causes."""
        shift = np.zeros((len(self.arm), latents))
        for arm, target in enumerate(self.targets, 1):
            size = rng.uniform(*_ARM_SHIFT) * rng.choice([-1.0, 1.0])
            shift[self.arm == arm, first_latent[target]] = size
        return shift, (shift != 0) & (self.arm % 2 == 0)[:, None]

    def columns(self) -> pd.DataFrame | None:
        """Return the columns `person`, `visit`, `site` and `arm`, where the study has them."""
        columns: dict[str, Any] = {}
        if self.visit.any():
            columns |= {"person": self.subject + 1, "visit": self.visit + 1}
        if self.site.any():
            columns["site"] = [f"site_{site + 1}" for site in self.site]
        if self.targets:
            columns["arm"] = [_arm_name(arm) for arm in self.arm]
        return pd.DataFrame(columns) if columns else None

    def declarations(self, channels: list[str], *, in_time: bool) -> dict[str, Any]:
        """Return the arguments of `discover` that say what `columns` mean."""
        declared: dict[str, Any] = {}
        if self.visit.any():
            declared |= {"id": "person", "time": "visit"} if in_time else {"groups": "person"}
        if self.site.any():
            declared["conditions"] = "site"
        if self.targets:
            acted_on = [[], *([channels[target]] for target in self.targets)]
            declared["conditions"] = "arm"
            declared["targets"] = {_arm_name(arm): names for arm, names in enumerate(acted_on)}
        return declared


def _arm_name(arm: int) -> str:
    return f"arm_{arm}" if arm else "control"
