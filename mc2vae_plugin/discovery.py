"""The entry point: check the request, read the data, run a method, and wrap its findings."""

import inspect
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import read_knowledge
from mc2vae_plugin.registry import find_method
from mc2vae_plugin.result import Result
from mc2vae_plugin.results.bootstrap import MOST_REFITS, MOST_WORKERS, measure_support
from mc2vae_plugin.results.request import Request, describe, whole_number
from mc2vae_plugin.spelling import respell
from mc2vae_plugin.threads import one_blas_thread


@one_blas_thread()
def discover(
    data: Any,
    channels: Any = None,
    *,
    method: str = "mc2vae",
    covariates: Any = None,
    knowledge: Any = None,
    bootstrap: int = 0,
    seed: int = 0,
    id: str | list[str] | None = None,
    missing: Any = None,
    column_types: Mapping[str, str] | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Result:
    """Find the causal graph between the channels of `data`.

    Args:
        data: A mapping from channel name to array, DataFrame or path; a list of arrays; one
            table, array or path; or a MuData.
        channels: For one table, a mapping from name to columns or glob patterns, or "prefix".
        method: One of `available_methods()`.
        covariates: Column names, or an array or DataFrame with a row a subject.
        knowledge: A `Knowledge`, a dict of its arguments, or causal-learn's
            `BackgroundKnowledge`.
        bootstrap: How many times to refit everything on resampled subjects.
        seed: The same seed gives the same result.
        id: The column on which tables are joined, or a list of its names in the tables.
        missing: Codes that mean "missing", such as `[-99]`.
        column_types: Overrides of how columns are treated, by column name.
        n_jobs: Workers for the bootstrap, or -1 for one a core. By default, all cores if the
            work is long enough to repay starting them.
        **options: The method's own, such as `latents`, `decoder`, `device` or `summary`.

    Raises:
        InputError: The input is bad. The message names the cause and the remedy.
    """
    chosen = find_method(str(method))
    chosen.check(options, bool(read_knowledge(knowledge)), _OWN_KEYWORDS)
    seed = whole_number(seed, "seed", most=2**32 - 1)
    bootstrap = whole_number(bootstrap, "bootstrap", most=MOST_REFITS)
    if n_jobs not in (None, -1):
        n_jobs = whole_number(n_jobs, "n_jobs, unless -1,", least=1, most=MOST_WORKERS)
    if bootstrap and "labels" in options and not isinstance(options["labels"], pd.DataFrame):
        raise InputError("To bootstrap, give labels as a DataFrame indexed like the subjects.")

    cohort, schema = read_study(
        data,
        channels,
        covariates=covariates,
        id=id,
        missing=missing,
        column_types=column_types,
        min_channels=1 if "labels" in chosen.options else 2,  # the labels are then the nodes
    )
    facts = read_knowledge(knowledge, cohort.names)
    chosen.check(options, bool(facts), _OWN_KEYWORDS)
    constraints = facts.constraints(cohort.names)
    for option in ("latents", "decoder"):
        if isinstance(by_channel := options.get(option), Mapping):
            options[option] = {respell(name, cohort.names): x for name, x in by_channel.items()}

    fit = chosen.run(cohort, constraints, seed, options)
    support = None
    if bootstrap:
        support = measure_support(chosen, cohort, constraints, seed, options, bootstrap, n_jobs)
    request = Request(chosen.name, seed, describe(options), facts)
    to_check = cohort.sample if fit.model else next(cohort.batches())
    return Result(request, fit, schema, cohort.index, support, to_check)


_OWN_KEYWORDS = ["channels", *inspect.getfullargspec(inspect.unwrap(discover)).kwonlyargs]
