"""Where many runs go: this machine's cores, or the user's own Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from loky import ProcessPoolExecutor, cpu_count

from loopfit.errors import InputError, missing_extra

PATIENCE = 10  # seconds, for a scheduler to answer


@contextmanager
def executor(scheduler: str | None, workers: int | None = None) -> Iterator[Executor]:
    """Leaving the block drops whatever has not finished."""
    if workers is not None and (scheduler or not 1 <= workers <= 256):
        raise InputError("--workers counts local processes, from 1 to 256. A cluster has its own.")
    if scheduler is None:
        pool = ProcessPoolExecutor(workers or cpu_count())
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise missing_extra("--scheduler", "dask") from error
    try:
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{scheduler}' ({error}). Start `dask scheduler`, and "
            "give the address that it prints."
        ) from error
    with client:
        yield client.get_executor(pure=False)
