"""The rows of the speed table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import mc2vae_plugin
from mc2vae_benchmarks.speed import inputs, peers, work
from mc2vae_benchmarks.speed.work import Work
from mc2vae_benchmarks.targets.real import THE_TEN

_IMPORTS = work.python("imports", "import torch, pandas, numba, scipy.linalg")
_PAPER = work.fit("noisy", "the preprint's 500 epochs", method="mc2vae-paper")
_SIZES = ("small", "large")


@dataclass(frozen=True)
class Case:
    name: str
    ours: Work
    #: The peer's or the floor's time is the sum over these.
    peer: tuple[Work, ...]
    #: Targets: the largest acceptable ratio of times, seconds, and peak memory.
    most_ratio: float | None = None
    most_seconds: float | None = None
    most_megabytes: float | None = None


def all_cases(data: Path | None = None) -> dict[str, Case]:
    """Return the cases by name, with those of the real sets that lie in the folder `data`."""
    groups = [_targets(), _scaling(), _start_up(), _reading(), _fitting(), _designs(), _using()]
    groups += [_streaming(), *([_real(data)] if data else [])]
    return {case.name: case for group in groups for case in group}


def _targets() -> Iterator[Case]:
    yield Case("reference-paper", work.quick_fit("noisy"), (_PAPER,), 0.01)
    for name, scenario, peer, default, quick in (
        ("reference", "noisy", "DirectLiNGAM", 2, 0.5),
        ("many", "many", "PC", 1, 0.25),
        ("wide", "wide", "PC", None, 1.5),
    ):
        toolkit = (work.toolkit(peer, scenario),)
        yield Case(name, work.fit(scenario), toolkit, default)
        yield Case(f"{name}-quick", work.quick_fit(scenario), toolkit, quick)
    yield Case("tall", work.tall_fit(500_000), (work.tall_gram(500_000),), 3)


def _real(data: Path) -> Iterator[Case]:
    for folder in (data.resolve() / name for name in THE_TEN if (data / name).is_dir()):
        ours, peer = work.real(folder, "mc2vae"), work.real(folder, "pc")
        yield from _both(f"real-{folder.name}", ours, work.real_command(folder), peer, 40)


def _designs() -> Iterator[Case]:
    """Each design beside DirectLiNGAM, which ignores it."""
    for family, small in (("visits", 400), ("sites", 2000), ("experiments", 2500), ("panel", 1000)):
        for size, scenario in zip(_SIZES, (family, f"{family}:n={10 * small}"), strict=True):
            ours, command = work.fit(scenario), work.fit_command(scenario)
            yield from _both(
                f"{family}-{size}", ours, command, work.toolkit("DirectLiNGAM", scenario)
            )


def _scaling() -> Iterator[Case]:
    for name, base, larger in (
        ("rows", "noisy:n=10000", "noisy:n=100000"),
        ("columns", "noisy:columns=30", "noisy:columns=300"),
        ("groups", "visits:n=2000", "visits:n=20000"),
        ("sites", "sites:n=20000:sites=30", "sites:n=20000:sites=300"),
        ("visits", "panel:n=300:visits=4:dropout=0", "panel:n=300:visits=40:dropout=0"),
    ):
        tenth = work.fit(base, f"a tenth of the {name}")
        yield Case(f"ten-times-{name}", work.fit(larger), (tenth,), 10)
    quarter = work.fit("many", "50 channels")
    yield Case("200-channels", work.fit("many:channels=200"), (quarter,), most_seconds=60)


def _start_up() -> Iterator[Case]:
    click = work.python("importing click", "import click")
    yield Case("help-command", work.command("", lambda: ["--help"], "--help"), (click,))
    yield Case("start-up-command", work.fit_command("demo", "csv"), (_IMPORTS,), 1.5)
    demo = work.command("", lambda: ["demo"], "demo")
    yield Case("demo-command", demo, (_IMPORTS,))
    yield Case("first-demo-command", work.first_run("", lambda: ["demo"], "demo"), (demo,), 3)
    later = work.fit_command("demo", "csv")
    first = work.first_run("demo", partial(work.fit_arguments, "demo", "csv"), "discover")
    yield Case("first-fit-command", first, (later,))


def _both(
    name: str, python: Work, command: Work, peer: Work, most: float | None = None
) -> list[Case]:
    """A feature through Python, and through the command, whose floor includes the imports."""
    return [Case(name, python, (peer,), most), Case(f"{name}-command", command, (_IMPORTS, peer))]


def _reading() -> Iterator[Case]:
    for kind in ("csv", "tsv", "xlsx", "parquet", "npy", "sav", "dta", "h5ad"):
        # Excel is slow to write, and a large TSV would repeat the large CSV.
        rows = {"xlsx": (400, 4000), "tsv": (2000,)}.get(kind, (2000, 50_000))
        for size, scenario in zip(_SIZES, (f"noisy:n={n}" for n in rows), strict=False):
            ours, command = work.read(scenario, kind), work.fit_command(scenario, kind)
            yield from _both(f"read-{kind}-{size}", ours, command, work.bare_read(scenario, kind))


def _fitting() -> Iterator[Case]:
    for name, scenario, peer, most in (
        ("fit-small", "noisy", "FLOP", None),
        ("fit-large", "noisy:n=50000", "FLOP", None),
        ("gaps-small", "missing", "DirectLiNGAM", 5),
        ("gaps-large", "missing:n=20000", "DirectLiNGAM", None),
        ("counts-small", "counts", "FLOP", None),
        ("counts-large", "omics", "FLOP", None),
        ("curved-small", "curved", "DirectLiNGAM", None),
        ("curved-large", "curved:n=20000", "DirectLiNGAM", None),
    ):
        ours, command = work.fit(scenario), work.fit_command(scenario)
        yield from _both(name, ours, command, work.toolkit(peer, scenario), most)

    for size, scenario, paper in (
        ("small", "warped", _PAPER),
        ("large", "warped:n=8000", replace(_PAPER, times=4)),  # its time is linear in n
    ):
        ours = work.fit(scenario, "neural channels", decoder="mlp")
        command = work.fit_command(scenario, "parquet", "--decoder", "mlp")
        yield from _both(f"neural-{size}", ours, command, paper, 1)

    for size, scenario, refits in (("small", "noisy", 200), ("large", "noisy:n=20000", 20)):
        ours = work.fit(scenario, f"{refits} refits", bootstrap=refits, n_jobs=2)
        command = work.fit_command(scenario, "parquet", "--bootstrap", str(refits), "--jobs", "2")
        lingam = work.toolkit("DirectLiNGAM", scenario, times=refits)
        yield from _both(f"bootstrap-{size}", ours, command, lingam, 0.3)


def _using() -> Iterator[Case]:
    plot = Work("one matplotlib figure", "", lambda: peers.one_plot)
    for size, scenario in zip(_SIZES, ("missing", "missing:n=20000"), strict=True):
        for name in ("encode", "impute", "counterfactual"):
            ours, command = work.query(scenario, name), work.query_command(scenario, name)
            floor = work.projection(scenario, back=name != "encode")
            yield from _both(f"{name}-{size}", ours, command, floor)
        yield from _both(
            f"save-{size}",
            work.write(scenario, "save", "result.mc2vae"),
            work.fit_command(scenario, "parquet", "--save", "result.mc2vae"),
            work.on_saved(scenario, "writing its bytes", peers.durable_copy),
        )
        yield from _both(
            f"load-{size}",
            work.on_saved(scenario, "load", lambda path: partial(mc2vae_plugin.load, path)),
            _saved_command(scenario, "show"),
            work.on_saved(scenario, "reading its bytes", lambda path: path.read_bytes),
        )
        report = work.write(scenario, "report", "report.html")
        yield from _both(f"report-{size}", report, _saved_command(scenario, "report"), plot)


def _saved_command(scenario: str, name: str) -> Work:
    out = ["--out", "report.html"] if name == "report" else []
    return work.command(scenario, lambda: [name, inputs.saved(scenario), *out], name)


def _streaming() -> Iterator[Case]:
    for name, kind, gaps in (
        ("npy", "npy", 0),
        ("parquet", "parquet", 0),
        ("gaps", "parquet", 0.1),
    ):
        ours, floor = work.stream_command(2_000_000, kind, gaps), work.stream_gram(2_000_000, kind)
        yield Case(f"stream-{name}-command", ours, (_IMPORTS, floor), most_megabytes=1500)
