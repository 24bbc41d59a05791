"""The entry point: check the request, read the data, run a method, and wrap its findings."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.knowledge import read_knowledge
from mc2vae_plugin.registry import find_method
from mc2vae_plugin.results.result import Result

_OWN_KEYWORDS = [
    *("channels", "method", "covariates", "knowledge", "bootstrap", "seed"),
    *("id", "missing", "column_types", "n_jobs"),
]


def discover(
    data: Any,
    channels: Any = None,
    *,
    method: str = "mc2vae",
    covariates: Any = None,
    knowledge: Any = None,
    bootstrap: int = 0,
    seed: int = 0,
    id: str | None = None,
    missing: Any = None,
    column_types: Mapping[str, str] | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Result:
    """Find the causal graph between the channels of `data`."""
    chosen = find_method(str(method))
    chosen.check(options, bool(read_knowledge(knowledge)), _OWN_KEYWORDS)
    cohort, schema = read_study(
        data, channels, covariates=covariates, id=id, missing=missing, column_types=column_types
    )
    facts = read_knowledge(knowledge, cohort.names)
    chosen.check(options, bool(facts), _OWN_KEYWORDS)
    fit = chosen.run(cohort, facts.constraints(cohort.names), seed, options)
    return Result(chosen.name, seed, options, facts, fit, schema, cohort.index)
