"""The one training loop: minibatch Adam, for a fixed time or until held-out loss stops falling."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mc2vae_plugin.errors import FitError
from mc2vae_plugin.measurement.neural.networks import PerSubject
from mc2vae_plugin.progress import track


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    #: The most rounds. Held-out loss is checked after each.
    rounds: int
    batch_size: int
    learning_rate: float
    #: Steps in a round; by default, one pass over the rows.
    steps: int | None = None
    #: After this many rounds that gain less than `tolerance`, the learning rate falls.
    patience: int = 2
    tolerance: float = 0.0
    #: How often it may fall before training stops.
    slowdowns: int = 2


_SLOWDOWN = 0.3
#: Ordinary torch layers have no gain like `Dense`'s, so they learn at this share of the rate.
_ORDINARY_PACE = 0.1


def split_rows(n: int, generator: torch.Generator, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the rows to train on, and a tenth as many to hold out."""
    order = torch.randperm(n, generator=generator).to(device)
    held_out = math.ceil(n / 10)
    return order[held_out:], order[:held_out]


def train(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    rows: Tensor,
    schedule: Schedule,
    generator: torch.Generator,
    *,
    name: str,
    held_out: Callable[[], float] | None = None,
) -> None:
    """Minimise `loss(some of rows)` over the parameters of `module`, in place.

    With `held_out`, a loss on other rows, the module ends in the best state that was checked,
    which may be the one it began in. `name` labels the progress bar and any error.
    """
    optimiser = _adam(module, schedule.learning_rate)
    stopping = _Stopping(module, optimiser, schedule, held_out) if held_out else None
    for number in track(range(1, schedule.rounds + 1), f"Training {name}"):
        module.train()
        with torch.enable_grad():
            for batch in _batches(rows, schedule, generator):
                optimiser.zero_grad()
                value = loss(batch)
                if not value.isfinite():
                    raise _diverged(name, number)
                value.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
        module.eval()
        if stopping and stopping.is_due():
            break
    if stopping:
        module.load_state_dict(stopping.best_state)
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise _diverged(name, schedule.rounds)
    optimiser.zero_grad()


def _adam(module: nn.Module, rate: float) -> torch.optim.Optimizer:
    wrappers = [part for part in module.modules() if isinstance(part, PerSubject)]
    ordinary = {parameter for wrapper in wrappers for parameter in wrapper.parameters()}
    free = [parameter for parameter in module.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in free if p not in ordinary], "lr": rate},
        {"params": [p for p in free if p in ordinary], "lr": rate * _ORDINARY_PACE},
    ]
    return torch.optim.Adam(groups, fused=True)


class _Stopping:
    """Keep the best state, and slow down and then stop when held-out loss levels off."""

    def __init__(
        self,
        module: nn.Module,
        optimiser: torch.optim.Optimizer,
        schedule: Schedule,
        held_out: Callable[[], float],
    ) -> None:
        self.module, self.optimiser, self.schedule = module, optimiser, schedule
        self.held_out = torch.no_grad()(held_out)
        self.best, self.best_state = math.inf, self._snapshot()
        self.stalls = self.slowdowns = 0
        module.eval()
        self.is_due()

    def is_due(self) -> bool:
        value = self.held_out()
        self.stalls = 0 if value < self.best - self.schedule.tolerance else self.stalls + 1
        if value < self.best:
            self.best, self.best_state = value, self._snapshot()
        if self.stalls == self.schedule.patience:
            self.stalls, self.slowdowns = 0, self.slowdowns + 1
            for group in self.optimiser.param_groups:
                group["lr"] *= _SLOWDOWN
        return self.slowdowns > self.schedule.slowdowns

    def _snapshot(self) -> dict[str, Tensor]:
        return {key: tensor.clone() for key, tensor in self.module.state_dict().items()}


def _batches(rows: Tensor, schedule: Schedule, generator: torch.Generator) -> list[Tensor]:
    """Return one round's minibatches, reshuffling the rows for each pass."""
    batches: list[Tensor] = []
    while len(batches) < (schedule.steps or 1):
        order = torch.randperm(len(rows), generator=generator).to(rows.device)
        batches += rows[order].tensor_split(math.ceil(len(rows) / schedule.batch_size))
    return batches[: schedule.steps]


def _diverged(name: str, number: int) -> FitError:
    return FitError(
        f"Training {name} diverged in round {number}: the loss is no longer a finite number. "
        "Lower the learning rate if you set one, check the output of any network of your own, "
        "or use the default linear channels."
    )
