"""A test of conditional independence between channels, for causal-learn's PC and FCI."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.results.regression import LatentRegression

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result

_toolkit = import_toolkit("causallearn.utils.cit")

_NAME = "mc2vae"


def register_channel_test() -> str:
    """Register the test with causal-learn, and return its name there.

    Pass the name to `pc` or `fci` with `result=`, and columns of `result.latents` as the data.
    """
    _toolkit.register_ci_test(_NAME, ChannelTest)
    return _NAME


class ChannelTest(_toolkit.CIT_Base):  # type: ignore[misc, name-defined]
    """Tests the channels' latents, not their noisy scores. The data only say which channels."""

    def __init__(self, data: Floats, result: "Result | None" = None, **options: Any) -> None:
        if result is None or result.fit.moments is None:
            raise InputError(
                "The channel test needs the evidence of an MC²VAE fit: pass result=discover(data)."
            )
        super().__init__(np.asarray(data), **options)
        self.check_cache_method_consistent(_NAME, _toolkit.NO_SPECIFIED_PARAMETERS_MSG)
        self._regression = LatentRegression(result.fit.moments)
        self._owner = result.fit.moments.owner
        self._channels = _channels_of(np.asarray(data), result)

    def __call__(self, x: int, y: int, given: Iterable[int] | None = None) -> float:
        (x,), (y,), others, key = self.get_formatted_XYZ_and_cachekey(x, y, given)
        if key not in self.pvalue_cache:
            blocks = (self._latents_of(columns) for columns in ([x], [y], others))
            _, self.pvalue_cache[key] = self._regression.dependence(*blocks)
        return float(self.pvalue_cache[key])

    def _latents_of(self, columns: list[int]) -> Ints:
        return np.flatnonzero(np.isin(self._owner, self._channels[columns]))


def _channels_of(data: Floats, result: "Result") -> Ints:
    """Recognise each column by its values, so that any subset and order of channels is safe."""
    latents = result.latents[result.graph.nodes].to_numpy()
    place = {column.tobytes(): m for m, column in enumerate(latents.T)}
    channels = [place.get(column.tobytes()) for column in data.T]
    if None in channels or len(set(channels)) < len(channels):
        raise InputError(
            "The data of the channel test must be the channels' own columns of result.latents, "
            "each once, such as result.latents[result.graph.nodes].to_numpy()."
        )
    return np.array(channels)
