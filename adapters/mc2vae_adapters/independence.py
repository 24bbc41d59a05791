"""A test of conditional independence between channels, for causal-learn's PC and FCI."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc

from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.structure.moments import EvidenceMoments

if TYPE_CHECKING:
    from mc2vae_plugin.results.result import Result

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
        self._moments = result.fit.moments
        self._channels = _channels_of(np.asarray(data), result)

    def __call__(self, x: int, y: int, given: Iterable[int] | None = None) -> float:
        (x,), (y,), others, key = self.get_formatted_XYZ_and_cachekey(x, y, given)
        if key not in self.pvalue_cache:
            a, b, *rest = self._channels[[x, y, *others]]
            self.pvalue_cache[key] = independence_p_value(self._moments, a, b, rest)
        return float(self.pvalue_cache[key])


def independence_p_value(moments: EvidenceMoments, a: int, b: int, given: Sequence[int]) -> float:
    """Wald's test that the latents of channels `a` and `b` are uncorrelated given those of `given`.

    With S the latents' covariance, let the columns of A and B give the two blocks' residuals on
    the given latents. The partial covariance is `A' S B`, which an error dS moves by `A' dS B`.
    S errs as the sample covariance `T = S + V` of the evidence does, and by the error in V.
    """
    owner = moments.owner
    known = np.flatnonzero(np.isin(owner, given))
    left, right = (_residual_weights(moments.covariance, owner == m, known) for m in (a, b))
    partial = (left.T @ moments.covariance @ right).ravel()
    total = moments.covariance + moments.error
    cross = left.T @ total @ right
    sampling = np.kron(left.T @ total @ left, right.T @ total @ right)
    sampling += np.einsum("il,kj->ijkl", cross, cross).reshape(sampling.shape)
    slopes = np.einsum("d,di,dj->dij", moments.error_sd, left, right).reshape(len(owner), -1)
    variance = sampling / (moments.n - len(known) - 1) + slopes.T @ slopes
    return float(chdtrc(len(partial), partial @ np.linalg.solve(variance, partial)))


def _residual_weights(covariance: Floats, block: Any, known: Ints) -> Floats:
    """Return W, (D, d), such that `s @ W` is what regression on `known` leaves of `block`."""
    weights = np.eye(len(covariance))[:, block]
    rows = covariance[known]
    weights[known] = -np.linalg.solve(rows[:, known], rows[:, block])
    return weights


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
