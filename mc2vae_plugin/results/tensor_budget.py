"""A limit on what a saved model's own description may make torch allocate."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.zeros, torch.ones, torch.empty, torch.randn, torch.rand, torch.eye)


class TensorBudget(TorchFunctionMode):
    """In this context, building a model far larger than its saved `weights` is a `ValueError`."""

    def __init__(self, weights: Iterable[Any]) -> None:
        super().__init__()
        # The slack is for the tensors that a constructor makes and drops.
        self._left = 2**20 + 4 * sum(map(np.size, weights))

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in _FACTORIES:
            shape = args[0] if args and isinstance(args[0], tuple | list) else args
            shape = (shape[0], shape[-1]) if func is torch.eye else shape
            self._left -= abs(math.prod(map(int, shape)))
            if self._left < 0:
                raise ValueError("the model is larger than its saved weights")
        return func(*args, **(kwargs or {}))
