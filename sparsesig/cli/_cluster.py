"""The connection that --scheduler asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._blocks import import_extra
from .._core.warnings import warn
from ._console import reporting


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Inside the block, Dask computes on the cluster at `address`; without one, on threads."""
    if address is None:
        yield
        return
    if not address:
        raise ValueError("--scheduler is empty")
    distributed = import_extra("distributed", "--scheduler")
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler {address} cannot be reached: {error}") from error
    with client:
        if not client.nthreads():  # a cluster that scales with its load starts like this
            with reporting(None, quiet=True):
                warn(
                    f"--scheduler {address} has no workers, so the work waits for one: "
                    f"start it with dask worker {address}"
                )
        yield
