"""Real data whose design rules some arrows out, with no knowledge given."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol, rows_of
from mc2vae_benchmarks.targets.verdicts import Criterion, Measured, by_data, mean_of

THE_TEN = (
    *("arabidopsis_mqtl", "ecls_k", "help_trial", "hydraulic_rig", "light_tunnel_experiments"),
    *("liver_toxicity", "netsim_6", "opt_trial", "sachs", "star"),
)
#: The fewest right arrows, and the most wrong arrows and missed links, summed over the ten.
_TARGETS = (25, 4, 16)
_NO_TARGETS = (-math.inf, math.inf, math.inf)
_LIGHT_TUNNEL_SHD = 3
_PEERS = ("fci", "pc", "boss", "lingam")
_COUNTS = ["right_arrows", "wrong_arrows", "missed_links"]


def runs(protocol: AccuracyProtocol) -> Iterator[Run]:
    for folder in _folders(protocol).values():
        yield from protocol.runs(folder, protocol.methods(*_PEERS))


def report(protocol: AccuracyProtocol, results: pd.DataFrame) -> Outputs:
    folders, methods = _folders(protocol), protocol.methods(*_PEERS)
    done = {
        (name, method): rows_of(results, folder, method)[0]
        for name, folder in folders.items()
        for method in methods
    }
    criteria = []
    for method in methods:
        found = [done[name, method] for name in THE_TEN if name in folders]
        lacking = len(THE_TEN) - sum(map(len, found))
        # A sum over fewer sets would pass for fewer wrong arrows.
        sums = [math.nan] * 3 if lacking else pd.concat(found)[_COUNTS].sum().tolist()
        right, wrong, missed = _TARGETS if method == protocol.method else _NO_TARGETS
        row = partial(Criterion, f"the ten, by {method}", form=".0f", failed=lacking)
        criteria += [
            row("right arrows", Measured(sums[0]), least=right),
            row("wrong arrows", Measured(sums[1]), most=wrong),
            row("missed links", Measured(sums[2]), most=missed),
        ]
    tunnel = done.get(("light_tunnel", protocol.method), results[:0])
    shd = partial(Criterion, "light_tunnel", form=".0f", failed=int(tunnel.empty))
    by_set = [{"data": name} | {m: _cell(done[name, m]) for m in methods} for name in folders]
    summaries = {
        "real-data": by_data(criteria),
        "right-wrong-missed": pd.DataFrame(by_set, columns=["data", *methods]),
        "light-tunnel": by_data([shd("SHD", mean_of(tunnel["shd"]), most=_LIGHT_TUNNEL_SHD)]),
    }
    return Outputs({}, summaries, {})


def _folders(protocol: AccuracyProtocol) -> dict[str, str]:
    """The ten and the light tunnel, and unless in haste every other set that has a reference."""
    names = [*THE_TEN, "light_tunnel"]
    if protocol.data and not protocol.quick:
        names += sorted(path.parent.name for path in protocol.data.glob("*/reference.json"))
    return {name: str(folder) for name in names if (folder := protocol.folder(name))}


def _cell(done: pd.DataFrame) -> str:
    return "not run" if done.empty else " / ".join(f"{n:.0f}" for n in done[_COUNTS].iloc[0])
