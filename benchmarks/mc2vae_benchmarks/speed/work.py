"""The pieces of work that a speed case compares."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import mc2vae_plugin
from mc2vae_benchmarks.scenarios.files import read_folder
from mc2vae_benchmarks.speed import inputs, peers
from mc2vae_benchmarks.speed.peers import Call
from mc2vae_plugin.data.channels_file import read_channels_file
from mc2vae_plugin.data.study import read_study

_COMMAND = "from mc2vae_plugin.cli import main; main()"


@dataclass(frozen=True)
class Work:
    #: Work with the same name and input is timed once, however many cases share it.
    name: str
    scenario: str
    #: Makes the inputs and returns the call to time.
    prepare: Callable[[], Call]
    #: The measured time counts this many times.
    times: int = 1
    #: Timed at least this often, however long it takes.
    repeats: int = 1


def python(name: str, code: str) -> Work:
    """Code in a new process. Many rows share such a floor, so one timing would not do."""
    return Work(name, "", lambda: partial(_run, code), repeats=3)


def command(scenario: str, arguments: Callable[[], list[object]], name: str) -> Work:
    """The `mc2vae` command in a new process, start-up included."""
    return Work(f"mc2vae {name}", scenario, lambda: partial(_run, _COMMAND, *arguments()))


def fit(scenario: str, name: str = "discover", times: int = 1, **options: Any) -> Work:
    def prepare() -> Call:
        inputs.study(scenario)
        return partial(inputs.discover, scenario, **options)

    return Work(name, scenario, prepare, times)


def quick_fit(scenario: str) -> Work:
    return fit(scenario, "discover, bootstrap=0", bootstrap=0)


def fit_arguments(scenario: str, kind: str, *flags: str) -> list[object]:
    data, channels = inputs.table_file(scenario, kind)
    return ["discover", data, "--channels", channels, *flags]


def fit_command(scenario: str, kind: str = "parquet", *flags: str) -> Work:
    arguments = partial(fit_arguments, scenario, kind, *flags)
    return command(scenario, arguments, " ".join(["discover", kind, *flags]))


def first_run(scenario: str, arguments: Callable[[], list[object]], name: str) -> Work:
    """The command with no compiled code on disk, as after an install."""

    def run(given: list[object]) -> None:
        with tempfile.TemporaryDirectory() as cache:
            _run(_COMMAND, *given, environment=os.environ | {"NUMBA_CACHE_DIR": cache})

    return Work(f"the first mc2vae {name}", scenario, lambda: partial(run, arguments()))


def real(folder: Path, method: str) -> Work:
    """A whole `discover` call on a real set's table, once that is in memory."""

    def prepare() -> Call:
        given = read_folder(folder, {}).inputs
        given["data"] = pd.read_csv(given["data"])
        return partial(mc2vae_plugin.discover, **given, method=method)

    return Work(f'method="{method}"', folder.name, prepare)


def real_command(folder: Path) -> Work:
    def arguments() -> list[object]:
        covariates = read_folder(folder, {}).inputs.get("covariates", [])
        flags = [part for name in covariates for part in ("--covariates", name)]
        return ["discover", folder / "data.csv", "--channels", folder / "channels.json", *flags]

    return command(folder.name, arguments, "discover")


def toolkit(name: str, scenario: str, times: int = 1) -> Work:
    prepare = {"DirectLiNGAM": peers.lingam, "PC": peers.pc, "FLOP": peers.flop}[name]
    return Work(name, scenario, lambda: prepare(scenario), times)


def read(scenario: str, kind: str) -> Work:
    def prepare() -> Call:
        data, channels = inputs.table_file(scenario, kind)
        return partial(read_study, data, **read_channels_file(channels))

    return Work(f"read {kind}", scenario, prepare)


def bare_read(scenario: str, kind: str) -> Work:
    library = {"npy": "NumPy", "xlsx": "calamine", "h5ad": "anndata"}.get(kind, "Arrow")
    library = "pyreadstat" if kind in ("sav", "dta") else library
    return Work(
        f"{library}'s {kind} reader",
        scenario,
        lambda: peers.reader(inputs.table_file(scenario, kind)[0]),
    )


def query(scenario: str, name: str) -> Work:
    def prepare() -> Call:
        do = {"do": {inputs.causal_order(scenario)[0]: 1.0}} if name == "counterfactual" else {}
        method = getattr(inputs.fitted(scenario).model, name)
        return partial(method, inputs.study(scenario).data, **do)

    return Work(name, scenario, prepare)


def query_command(scenario: str, name: str) -> Work:
    def arguments() -> list[object]:
        do = ["--do", f"{inputs.causal_order(scenario)[0]}=1"] if name == "counterfactual" else []
        data, _ = inputs.table_file(scenario, "parquet")
        return [name, inputs.saved(scenario), data, *do, "--out", "answer.csv"]

    return command(scenario, arguments, name)


def projection(scenario: str, back: bool) -> Work:
    name = "one product each way" if back else "one product a channel"
    return Work(name, scenario, lambda: peers.projection(scenario, back))


def write(scenario: str, method: str, file: str) -> Work:
    """`Result.save` or `Result.report`."""
    return Work(
        method,
        scenario,
        lambda: partial(getattr(inputs.fitted(scenario), method), file),
    )


def on_saved(scenario: str, name: str, prepare: Callable[[Path], Call]) -> Work:
    return Work(name, scenario, lambda: prepare(inputs.saved(scenario)))


def tall_fit(rows: int) -> Work:
    return Work(
        "discover",
        f"{rows} rows",
        lambda: partial(mc2vae_plugin.discover, *inputs.tall_array(rows)),
    )


def tall_gram(rows: int) -> Work:
    def prepare() -> Call:
        values = inputs.tall_array(rows)[0]
        return lambda: values.T @ values

    return Work("X.T @ X", f"{rows} rows", prepare)


def stream_command(rows: int, kind: str, gaps: float) -> Work:
    def arguments() -> list[object]:
        data, channels = inputs.tall_file(rows, kind, gaps)
        return ["discover", data, "--channels", channels]

    return command(f"{rows} rows{f', {gaps:.0%} gaps' * bool(gaps)}", arguments, f"discover {kind}")


def stream_gram(rows: int, kind: str) -> Work:
    """The floor for `stream_command`, which has written the file."""
    return Work(
        f"X.T @ X over {kind} chunks",
        f"{rows} rows",
        lambda: partial(peers.chunked_gram, Path(f"tall.{kind}")),
    )


def _run(code: str, *arguments: object, environment: Mapping[str, str] | None = None) -> None:
    done = subprocess.run(
        [sys.executable, "-P", "-c", code, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment,
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"exit code {done.returncode}: {last_line}")
