import pytest
import torch
from torch import nn

from mc2vae_plugin.errors import FitError
from mc2vae_plugin.measurement.neural.trainer import Schedule, train


def run(loss, schedule, **keywords):
    module = nn.ParameterList([torch.zeros(())])
    held_out = keywords.pop("held_out", None)
    train(
        module,
        lambda rows: loss(module[0], rows),
        torch.arange(10),
        schedule,
        torch.Generator().manual_seed(0),
        name="a test",
        held_out=held_out and (lambda: held_out(module[0].item())),
    )
    return module[0].item()


def test_each_round_sees_every_row_once():
    seen = []

    def loss(value, rows):
        seen.extend(rows.tolist())
        return value**2

    run(loss, Schedule(rounds=2, batch_size=4, learning_rate=0.1))
    assert sorted(seen[:10]) == sorted(seen[10:]) == list(range(10))


def test_training_stops_early_in_the_state_that_held_out_rows_liked_best():
    checks = []

    def held_out(value):
        checks.append(value)
        return (value - 1) ** 2

    schedule = Schedule(rounds=1000, batch_size=10, learning_rate=0.1)
    final = run(lambda value, _: (value - 5) ** 2, schedule, held_out=held_out)
    assert final == pytest.approx(1, abs=0.06)
    assert len(checks) < 25


def test_divergence_is_an_error_that_says_so():
    with pytest.raises(FitError, match="a test diverged in round 2"):
        run(lambda value, _: (value + 0.5).log(), Schedule(5, batch_size=10, learning_rate=1.0))
