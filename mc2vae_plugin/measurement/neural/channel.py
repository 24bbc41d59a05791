"""A channel whose decoder is a neural network, with its linear fit as the encoder's guide."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.neural.autoencoder import Autoencoder, Belief, Reading, divergence
from mc2vae_plugin.measurement.neural.networks import Pair, convolutional_pair, module_shape
from mc2vae_plugin.model.channel import ChannelModel, Message
from mc2vae_plugin.model.linear_channel import LinearChannel, apply_rowwise, project

#: Expectations over the code average this many fixed draws, so they are repeatable.
_DRAWS = 16
#: The networks see about this many cells at a time, which bounds their memory.
_CELLS = 1 << 19


class NeuralChannel(ChannelModel):
    """`x = decoder(s, h) + D' c + noise`. `kind` is "mlp", "conv", or "custom" with a `pair`.

    The guide is a linear channel with `n_factors` factors in all, whose first ones are the code.
    The networks work on their own scale, `centre + scale @ s`.
    """

    centre: Tensor
    scale: Tensor
    #: The affine map from the encoder's raw score to evidence on that scale: (1 + d, d).
    calibration: Tensor
    #: That evidence's precision, in units of the guide's information: (d, d).
    relative_precision: Tensor
    #: The variance that private factors seem to add to each latent, unknown to the evidence: (d,).
    mixing: Tensor

    def __init__(
        self,
        kind: str,
        n_columns: int,
        n_latents: int,
        n_private: int,
        n_factors: int,
        n_covariates: int,
        image_shape: Sequence[int] | None = None,
        *,
        pair: Pair | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.kind, self.image_shape = kind, list(image_shape) if image_shape else None
        self.n_latents, self.n_private = n_latents, n_private
        generator = generator or torch.Generator()
        if kind == "conv":
            pair = convolutional_pair(module_shape(n_columns, image_shape), generator)
        elif kind == "custom":
            pair = _own_copy(pair)
        self.guide = LinearChannel(n_columns, n_latents, n_factors - n_latents, n_covariates)
        self.guide.requires_grad_(False)
        self.networks = Autoencoder(n_columns, n_latents, n_private, image_shape, pair, generator)
        self.networks.eval()
        identity = torch.eye(n_latents + 1, dtype=torch.float64)
        self.register_buffer("centre", identity.new_zeros(n_latents))
        self.register_buffer("mixing", identity.new_zeros(n_latents))
        self.register_buffer("scale", identity[1:, 1:].clone())
        self.register_buffer("calibration", identity[:, 1:].clone())
        self.register_buffer("relative_precision", identity[1:, 1:].clone())

    def config(self) -> dict[str, Any]:
        return {
            **self.guide.config(),
            "kind": self.kind,
            "n_private": self.n_private,
            "n_factors": self.n_latents + self.guide.n_private,
            "image_shape": self.image_shape,
        }

    def noise_variance(self) -> Tensor:
        return self.networks.noise_variance()[0, 0].double().expand_as(self.guide.offset)

    def read(self, x: Tensor, c: Tensor) -> Reading:
        """Return what the guide makes of these subjects."""
        return Reading(*(part[None] for part in _in_chunks(self._read, len(x.T), x, c)))

    def raw_score(self, x: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latents' mean with its shrinkage undone, and the guide's information."""

        def some(x: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
            reading = self.read(x, c)
            information = reading.information[0, :, : self.n_latents].double()
            mean = self.networks.encode(reading).mean[0, :, : self.n_latents].double()
            return mean * (1 + information) / information.clamp_min(1e-30), information

        score, information = _in_chunks(some, len(x.T), x, c)
        return score, information

    def encode(self, x: Tensor, c: Tensor) -> Message:
        score, information = self.raw_score(x, c)
        present = (information > 0).any(dim=1, keepdim=True)
        score = self.calibration[0] + score @ self.calibration[1:] - self.centre
        root = (information if x.sum().isnan() else information[:1]).sqrt()[..., None] * self.scale
        precision = root.mT @ self.relative_precision @ root
        return Message(score @ torch.linalg.inv(self.scale).T * present, precision)

    def rescaled(self, shift: Tensor, scale: Tensor) -> "NeuralChannel":
        channel = copy.deepcopy(self)
        channel.centre, channel.scale = self.centre + self.scale @ shift, self.scale @ scale
        return channel

    def infer_private(self, x: Tensor, s: Tensor, c: Tensor) -> Tensor:
        def some(x: Tensor, s: Tensor, c: Tensor) -> tuple[Tensor]:
            encoded = self.networks.encode(self.read(x, c))
            return (self._private_mean(encoded, s)[0, :, self.n_latents :].double(),)

        return _in_chunks(some, len(x.T), x, s, c)[0]

    def decode(self, s: Tensor, h: Tensor, c: Tensor) -> Tensor:
        def some(s: Tensor, h: Tensor) -> tuple[Tensor]:
            return (self.networks.decode(self._code(s, h))[0].double(),)

        return _in_chunks(some, len(self.guide.offset), s, h)[0] + self._baseline(c)

    def predict(self, x: Tensor, c: Tensor, mean: Tensor, cov: Tensor) -> Tensor:
        def term(encoded: Reading, z: Tensor, _: Belief) -> Tensor:
            return self.networks.decode(z)

        return self._average(term, x, c, mean, cov) + self._baseline(c)

    def expected_log_likelihood(self, x: Tensor, c: Tensor, mean: Tensor, cov: Tensor) -> Tensor:
        def term(encoded: Reading, z: Tensor, posterior: Belief) -> Tensor:
            cost = divergence(posterior, Belief(torch.zeros_like(z), torch.ones_like(z)))
            return self.networks.log_likelihood(encoded, z) - cost[..., self.n_latents :].sum(dim=2)

        return self._average(term, x, c, mean, cov)

    def _average(
        self,
        term: Callable[[Reading, Tensor, Belief], Tensor],
        x: Tensor,
        c: Tensor,
        mean: Tensor,
        cov: Tensor,
    ) -> Tensor:
        """Average `term` over `s ~ N(mean, cov)` and over the private factors given `s`."""
        d, draws = self.n_latents, _balanced_draws(self.n_latents + self.n_private).to(x.device)

        def some(x: Tensor, c: Tensor, mean: Tensor, root: Tensor) -> tuple[Tensor]:
            encoded = self.networks.encode(self.read(x, c))
            precision, total = 1 + encoded.information, mean.new_zeros(())
            for draw in draws:
                s = mean + root @ draw[:d]
                private = Belief(self._private_mean(encoded, s), precision)
                h = (private.mean + draw * precision.rsqrt())[0, :, d:]
                total = total + term(encoded, self._code(s, h), private)[0].double()
            return (total / len(draws),)

        root = torch.linalg.cholesky(cov).expand(len(x), d, d)
        return _in_chunks(some, len(x.T), x, c, mean, root)[0]

    def _read(self, x: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        d, size = self.n_latents, self.n_latents + self.n_private
        loadings = torch.cat([self.guide.loadings, self.guide.private_loadings], dim=1)
        centred, seen = x - self._baseline(c), ~x.isnan()
        shift, gram = project(centred, loadings, self.guide.noise_variance())
        cov = torch.linalg.inv(gram + torch.eye(gram.shape[1], dtype=x.dtype, device=x.device))
        mean = apply_rowwise(cov, shift)
        # The latents' information is net of the private factors; theirs is given the latents.
        parts = [1 / cov.diagonal(0, 1, 2)[:, :d] - 1, gram.diagonal(0, 1, 2)[:, d:size]]
        information = torch.cat(parts, dim=1).clamp_min(0).expand(len(x), size)
        filled = torch.where(seen, centred, mean @ loadings.T)
        information = information * seen.any(dim=1, keepdim=True)  # exactly zero if absent
        return filled.float(), seen.float(), mean[:, :size].float(), information.float()

    def _baseline(self, c: Tensor) -> Tensor:
        return self.guide.offset + c @ self.guide.covariate_loadings

    def _code(self, s: Tensor, h: Tensor) -> Tensor:
        return torch.cat([self.centre + s @ self.scale.T, h], dim=1).float()[None]

    def _private_mean(self, encoded: Reading, s: Tensor) -> Tensor:
        z = self._code(s, s.new_zeros(len(s), self.n_private))
        return encoded.mean + self.networks.private_shift(encoded, z)


def _own_copy(pair: Pair | None) -> Pair:
    """Training must leave the user's modules as they were."""
    if pair is None:
        raise InputError(
            "This result was fitted with networks of your own, and the file holds only their "
            "weights. Pass the same networks: load(path, decoder={channel: (encoder, decoder)})."
        )
    encoder, decoder = copy.deepcopy(nn.ModuleList(pair)).float().cpu()
    return encoder, decoder


def _balanced_draws(size: int) -> Tensor:
    """Return fixed draws whose mean is exactly zero and covariance exactly the identity."""
    half = max(_DRAWS // 2, size)
    raw = torch.randn(half, size, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    white = torch.linalg.qr(raw).Q * half**0.5
    return torch.cat([white, -white])


def _in_chunks(
    function: Callable[..., tuple[Tensor, ...]], width: int, *arguments: Tensor
) -> list[Tensor]:
    """Apply `function` to a bounded number of rows at a time, and join its results."""
    rows = max(_CELLS // width, 16)
    pieces: Iterator[tuple[Tensor, ...]] = zip(
        *(torch.split(a, rows) for a in arguments), strict=True
    )
    results = zip(*(function(*piece) for piece in pieces), strict=True)
    return [parts[0] if len(parts) == 1 else torch.cat(parts) for parts in results]
