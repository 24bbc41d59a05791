"""What every kind of channel offers the model: an encoder, a decoder and its term of the ELBO."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor, nn


class Message(NamedTuple):
    """A Gaussian message about a channel's latents: `score ~ N(s, precision^-1)`.

    A subject who lacks the channel has zero precision and a score of zero.
    """

    score: Tensor  # t: (n, d)
    precision: Tensor  # 1 / v: (n, d, d), or (1, d, d) if all subjects share it


class ChannelModel(nn.Module, ABC):
    """One channel: `x = decoder(s, h, c) + noise`.

    Shapes: columns `x` (n, p), with NaN for gaps; causal latents `s` (n, d); private factors
    `h` (n, k), standard normal a priori; covariates `c` (n, q), without gaps.
    Tensors come and go as float64.
    """

    n_latents: int
    n_private: int

    @abstractmethod
    def encode(self, x: Tensor, c: Tensor) -> Message:
        """Return what this channel alone says about its latents."""

    @abstractmethod
    def infer_private(self, x: Tensor, s: Tensor, c: Tensor) -> Tensor:
        """Return the posterior mean of `h`; zero for a subject who lacks the channel."""

    @abstractmethod
    def decode(self, s: Tensor, h: Tensor, c: Tensor) -> Tensor:
        """Return the columns' mean."""

    def predict(self, x: Tensor, c: Tensor, mean: Tensor, cov: Tensor) -> Tensor:
        """Return the columns' expectation over `s ~ N(mean, cov)`, given what `x` shows of `h`."""
        return self.decode(mean, self.infer_private(x, mean, c), c)

    @abstractmethod
    def noise_variance(self) -> Tensor:
        """Return each column's noise variance, (p,)."""

    @abstractmethod
    def expected_log_likelihood(self, x: Tensor, c: Tensor, mean: Tensor, cov: Tensor) -> Tensor:
        """Return `E[log p(x | s, c)]`, or a lower bound on it, (n,), over `s ~ N(mean, cov)`.

        `mean` is (n, d) and `cov` is (n, d, d) or (1, d, d). Gaps contribute nothing.
        """

    @abstractmethod
    def rescaled(self, shift: Tensor, scale: Tensor) -> "ChannelModel":
        """Return the channel on new latents, where `old = shift + scale @ new`; (d,) and (d, d)."""

    @abstractmethod
    def config(self) -> dict[str, Any]:
        """Return plain JSON values such that `type(self)(**config)` can load `state_dict()`."""
