"""What a result depends on, so that results of different code or data never share a table."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, entry_points, version
from importlib.util import find_spec
from pathlib import Path

from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import Scenario
from mc2vae_plugin.registry import GROUP

_LIBRARIES = (
    *("mc2vae-plugin", "numpy", "scipy", "pandas", "torch", "scikit-learn"),
    *("causal-learn", "gcastle", "flopsearch", "gies", "cdt"),
)
_READING_AND_SCORING = (
    *("mc2vae_plugin.simulate", "mc2vae_plugin.data", "mc2vae_plugin.metrics"),
    *(
        "mc2vae_benchmarks.scenarios",
        "mc2vae_benchmarks.scenarios.images",
        "mc2vae_benchmarks.grid.scoring",
    ),
)
#: What baselines and outside methods borrow. The whole core would outdate their runs needlessly.
_SUMMARISING = (
    *("mc2vae_adapters.adjustment", "mc2vae_adapters.summaries"),
    *("mc2vae_plugin.measurement.factor_analysis", "mc2vae_plugin.structure.order_search"),
    *("mc2vae_plugin.graph", "mc2vae_plugin.kernels"),
    *("mc2vae_plugin.methods.paper.network", "mc2vae_plugin.measurement.neural.trainer"),
)


@cache
def versions() -> str:
    """Python's version and those of the installed libraries that bear on a result."""
    found = [f"python={platform.python_version()}"]
    for library in _LIBRARIES:
        try:
            found.append(f"{library}={version(library)}")
        except PackageNotFoundError:
            continue
    return " ".join(found)


def versions_in_words(recorded: str | None = None) -> str:
    """Return `versions()`, or versions recorded earlier, as a list for a page."""
    return (recorded or versions()).replace(" ", ", ").replace("=", " ")


def method_digests(methods: Iterable[str]) -> dict[str, str]:
    """Digest each method's package, the code that it may borrow, and the libraries' versions.

    A version number would not do, as it stays the same while someone works on a method.
    """
    installed = entry_points(group=GROUP)
    packages = {m: installed[Label.parse(m).name].module.partition(".")[0] for m in set(methods)}
    shared = _digest([path for module in _SUMMARISING for path in _sources(module)], versions())
    digests = {name: _digest(_sources(name), shared) for name in set(packages.values())}
    return {method: digests[package] for method, package in packages.items()}


def scenario_digests(scenarios: Iterable[Scenario]) -> dict[str, str]:
    """Digest each scenario's files, and the source that makes, reads and scores its data."""
    code = _digest([path for module in _READING_AND_SCORING for path in _sources(module)], "")
    distinct = {str(scenario.label): scenario for scenario in scenarios}
    return {label: _digest(scenario.files, code) for label, scenario in distinct.items()}


def _sources(module: str) -> list[Path]:
    spec = find_spec(module)
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin else []
    return sorted(p for root in spec.submodule_search_locations for p in Path(root).rglob("*.py"))


def _digest(files: list[Path], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for path in files:
        with path.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return f"h{digest.hexdigest()[:11]}"  # the letter keeps readers from taking it for a number
