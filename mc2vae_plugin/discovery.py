"""The entry point: check the request, read the data, run a method, and wrap its findings."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.graph.knowledge import read_knowledge
from mc2vae_plugin.methods.bootstrap import MOST_REFITS, MOST_WORKERS, refit
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.registry import find_method
from mc2vae_plugin.result import Result
from mc2vae_plugin.results.request import Design, Request, describe, whole_number
from mc2vae_plugin.threads import one_blas_thread


@one_blas_thread()
def discover(
    data: Any,
    channels: Any = None,
    *,
    method: str = "mc2vae",
    covariates: Any = None,
    knowledge: Any = None,
    bootstrap: int | None = None,
    seed: int = 0,
    id: str | list[str] | None = None,
    missing: Any = None,
    column_types: Mapping[str, str] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    conditions: Any = None,
    targets: Mapping[Any, Any] | None = None,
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
        bootstrap: By default the method resamples as much as its supports need. A number asks for
            so many whole refits on resampled subjects, and 0 for one quick fit.
        seed: The same seed gives the same result.
        id: The column on which tables are joined, or a list of its names in the tables.
        missing: Codes that mean "missing", such as `[-99]`.
        column_types: Overrides of how columns are treated, by column name.
        groups: The column, or the values, that rows share if they are not independent.
        sample_weight: The column, or the values, of survey weights.
        time: With `id`, the column that orders each subject's visits in a long table.
        conditions: The column, or the values, of each row's site, batch, cycle or experiment.
        targets: The channels on which each condition acts, such as `{"drug": ["mek"]}`.
        n_jobs: Workers for the bootstrap, or -1 for one a core. By default, all cores if the
            work is long enough to repay starting them.
        **options: The method's own, such as `latents`, `decoder`, `device` or `summary`.

    Raises:
        InputError: The input is bad. The message names the cause and the remedy.
    """
    chosen = find_method(str(method))
    chosen.check(options, bool(read_knowledge(knowledge)), _OWN_KEYWORDS)
    design = {"groups": groups, "sample_weight": sample_weight, "time": time}
    design |= {"conditions": conditions, "targets": targets}
    design = {option: given for option, given in design.items() if given is not None}
    chosen.check_design(design)
    seed = whole_number(seed, "seed", most=2**32 - 1)
    if bootstrap is not None:
        bootstrap = whole_number(bootstrap, "bootstrap", most=MOST_REFITS)
    if n_jobs not in (None, -1):
        n_jobs = whole_number(n_jobs, "n_jobs, unless -1,", least=1, most=MOST_WORKERS)

    cohort, schema = read_study(
        data,
        channels,
        covariates=covariates,
        id=id,
        missing=missing,
        column_types=column_types,
        min_channels=chosen.min_channels,
        **design,
    )
    if channels is None and schema.table_labels is not None:
        chosen.check_ungrouped(len(cohort.channels))
    facts = read_knowledge(knowledge, cohort.names)
    chosen.check(options, bool(facts), _OWN_KEYWORDS)
    run: Callable[..., Fit] = partial(
        chosen.run, knowledge=facts.constraints(cohort.names), **options
    )
    fit = run(cohort, seed=seed, bootstrap=bootstrap, n_jobs=n_jobs)
    if bootstrap and "bootstrap" not in chosen.parameters:
        posterior, lag_support, refits, notes = refit(run, cohort, seed, bootstrap, n_jobs)
        fit = replace(fit, lagged=fit.lagged and fit.lagged.resampled(lag_support))
        fit = replace(fit, supports=posterior.supports, refits=refits, notes=fit.notes + notes)
    request = Request(
        chosen.name, seed, describe(options), facts, Design.of(design, cohort, schema)
    )
    to_check = cohort.sample if fit.model else next(cohort.batches())
    return Result(request, fit, schema, cohort.index, to_check)


_OWN_KEYWORDS = ["channels", *inspect.getfullargspec(inspect.unwrap(discover)).kwonlyargs]
