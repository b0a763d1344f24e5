"""Routes joblib tasks to a Dask cluster, if one is configured."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

lazy from joblib import parallel_config

from ldaad_core.errors import InputError
lazy from ldaad_core.flows.dask_backend import DaskBackend


@contextmanager
def on_cluster(scheduler: str | None = None) -> Iterator[None]:
    """Run the block's joblib tasks on a Dask cluster.

    Parameters
    ----------
    scheduler : the scheduler's address. Defaults to `LDAAD_DASK_SCHEDULER`; with neither, tasks
        run locally. The connection is opened when the first task is submitted.
    """
    scheduler = scheduler or os.environ.get("LDAAD_DASK_SCHEDULER")
    if not scheduler:
        yield
        return
    if not find_spec("distributed"):
        raise InputError("A Dask cluster needs LDAAD's dask extra: pip install '.[dask]'")

    with closing(DaskBackend(scheduler)) as backend, parallel_config(backend=backend):
        yield
