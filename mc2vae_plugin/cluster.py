"""Sending joblib's parallel work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from mc2vae_plugin.errors import InputError, MissingExtraError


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
    with client, parallel_config(backend="dask", client=client):
        try:
            effective_n_jobs(-1)  # waits for a first worker, and asks an adaptive cluster for one
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address!r} has no workers. Start some with `dask worker`."
            ) from error
        yield
