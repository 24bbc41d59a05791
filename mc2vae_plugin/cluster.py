"""Sending joblib's parallel work to a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from mc2vae_plugin.errors import FitError, InputError, MissingExtraError


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run each `joblib.Parallel` of the block on the Dask scheduler at `address`.

    With None nothing changes, so work stays local or on the backend that the caller chose.
    """
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingExtraError(
            'A cluster needs Dask. Install the "dask" extra: pip install ".[dask]" in a clone.'
        ) from error
    from joblib import effective_n_jobs, parallel_config

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://host:8786."
        ) from error
    with client, parallel_config(backend="dask", client=client) as config:
        _report_lost_tasks(config["backend"])
        try:
            effective_n_jobs(-1)  # waits for a first worker, and asks an adaptive cluster for one
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address!r} has no workers. Start some with `dask worker`."
            ) from error
        yield


def _report_lost_tasks(backend: Any) -> None:
    """Make a task that Dask gives up on raise `FitError`.

    joblib's Dask backend calls back only on success, so `Parallel` would wait for ever for a
    task that could not be loaded, or that killed every worker it was sent to.
    """
    submit = backend.submit

    def submit_and_watch(task: Any, callback: Callable[[Any], None]) -> Any:
        def on_done(future: Future[Any]) -> None:
            if error := future.exception():
                advice = "Check that every machine has this package and memory enough."
                callback(FitError(f"The cluster could not run a task. {advice}\n{error}"))

        future = submit(task, callback)
        future.add_done_callback(on_done)
        return future

    backend.submit = submit_and_watch
