"""Building blocks. Each takes (G, n, features): G networks side by side, on n subjects.

No block touches torch's global generator.
"""

import copy
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import skip_init

#: An encoder and a decoder such that `decoder(encoder(x))` has the shape of `x`.
Pair: TypeAlias = tuple[nn.Module, nn.Module]
M = TypeVar("M", bound=nn.Module)

_CONVOLVED_CODE = 64


class Dense(nn.Module):
    """A linear layer for each of G networks, in one batched product. It is zero without a seed."""

    gain: Tensor

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        start = torch.zeros(1, inputs + 1, outputs, dtype=torch.float32)
        if generator is not None:
            start.normal_(generator=generator)
        self.weight = nn.Parameter(start[:, 1:].clone())
        self.bias = nn.Parameter(start[:, :1] / 2)
        # Adam moves every weight by about the same amount. The gain keeps the effect of such a
        # step on the output bounded, so one learning rate suits 3 columns and 3,000.
        self.register_buffer("gain", start.new_full((1, 1, 1), min(inputs**-0.5, 8 / inputs)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight * self.gain)


class PerSubject(nn.Module):
    """Run an ordinary module, which takes (n, *shape), as a block with G = 1.

    Columns hold an image as (height, width, colours); torch wants the colours first.
    """

    def __init__(self, module: nn.Module, image_shape: Sequence[int] | None = None) -> None:
        super().__init__()
        self.module = module
        self.image_shape = image_shape

    def forward(self, x: Tensor) -> Tensor:
        inputs = x[0]
        if self.image_shape:
            inputs = inputs.view(len(inputs), *self.image_shape[:2], -1).permute(0, 3, 1, 2)
        outputs: Tensor = self.module(inputs)
        return (outputs.permute(0, 2, 3, 1) if outputs.dim() == 4 else outputs).flatten(1)[None]


class Gate(nn.Module):
    """A learnt factor that starts at zero, so that a fresh decoder adds nothing at first."""

    def __init__(self) -> None:
        super().__init__()
        self.factor = nn.Parameter(torch.zeros(1, 1, 1, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        return self.factor * x


def module_shape(n_columns: int, image_shape: Sequence[int] | None) -> tuple[int, ...]:
    """Return the shape of one subject as a pair sees it: (p,) or (colours, height, width)."""
    return (math.prod(image_shape[2:]), *image_shape[:2]) if image_shape else (n_columns,)


def convolutional_pair(shape: Sequence[int], generator: torch.Generator) -> Pair:
    """Return a small pair for (colours, height, width), which halves the image to 8 or less."""
    colours, height, width = shape
    levels = max(1, math.ceil(math.log2(max(height, width) / 8)))
    depths = [colours, *(min(8 << level, 32) for level in range(levels))]
    coarse = (depths[-1], math.ceil(height / 2**levels), math.ceil(width / 2**levels))
    extra_columns, extra_rows = (coarse[2] << levels) - width, (coarse[1] << levels) - height

    def layer(kind: type[nn.Module], inputs: int, *sizes: int) -> nn.Module:
        module: nn.Module = skip_init(kind, inputs, *sizes, dtype=torch.float32)  # type: ignore[no-untyped-call]
        reach = {nn.Conv2d: 16, nn.ConvTranspose2d: 4}.get(kind, 1)  # pixels behind an output
        with torch.no_grad():
            weight, bias = module.parameters()
            weight.normal_(std=math.sqrt(2 / (inputs * reach)), generator=generator)
            bias.zero_()
        return module

    down: list[nn.Module] = [nn.ZeroPad2d((0, extra_columns, 0, extra_rows))]
    up: list[nn.Module] = [nn.ZeroPad2d((0, -extra_columns, 0, -extra_rows))]
    for fine, deep in pairwise(depths):
        down += [layer(nn.Conv2d, fine, deep, 4, 2, 1), nn.SiLU()]
        up = [nn.SiLU(), layer(nn.ConvTranspose2d, deep, fine, 4, 2, 1), *up]
    code, flat = _CONVOLVED_CODE, math.prod(coarse)
    encoder = nn.Sequential(*down, nn.Flatten(), layer(nn.Linear, flat, code), nn.SiLU())
    entry = [nn.SiLU(), layer(nn.Linear, code, code), nn.SiLU(), layer(nn.Linear, code, flat)]
    return encoder, nn.Sequential(*entry, nn.Unflatten(1, coarse), *up)


def pad_and_join(tensors: Sequence[Tensor]) -> Tensor:
    """Concatenate (1, a, b) tensors of unequal sizes into (G, max a, max b), padding with zeros."""
    if len(tensors) == 1:
        return tensors[0]
    shape = [max(sizes) for sizes in zip(*(tensor.shape[1:] for tensor in tensors), strict=True)]
    joined = tensors[0].new_zeros(len(tensors), *shape)
    for place, tensor in zip(joined, tensors, strict=True):
        place[: tensor.shape[1], : tensor.shape[2]] = tensor[0]
    return joined


def stack(modules: Sequence[M]) -> M:
    """Return one module that computes all of `modules` at once, on padded inputs."""
    stacked = copy.deepcopy(modules[0])
    states = [module.state_dict() for module in modules]
    for key, tensor in stacked.state_dict(keep_vars=True).items():
        tensor.data = pad_and_join([state[key] for state in states]).clone()
    return stacked


def unstack(stacked: nn.Module, index: int, into: nn.Module) -> None:
    """Copy one of the stacked modules' values back, without the padding."""
    source = stacked.state_dict()
    for key, tensor in into.state_dict().items():
        value = source[key]
        if value.shape != tensor.shape:
            value = value[index, : tensor.shape[1], : tensor.shape[2]]
        tensor.copy_(value)
