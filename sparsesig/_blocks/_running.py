"""Compute on whichever scheduler the user has set up, with one thread for each task."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np

from .._core.progress import progress_bar
from .._core.threads import single_threaded_blas, using_workers, worker_count
from ._arrays import LazyArray, is_lazy, unique_name

_told: WeakSet[Any] = WeakSet()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Dask runs as many tasks as there are CPUs, so more threads would only compete."""
    with using_workers(1), single_threaded_blas():
        yield


def point_out_if_idle(client: Any) -> None:
    """Say once if a cluster has no workers. That is no error, since an adaptive one starts so."""
    if client not in _told and not client.nthreads():
        _told.add(client)
        logging.getLogger(__name__).warning(
            "sparsesig waits, since the scheduler has no workers: start one with dask worker %s",
            client.scheduler.address,
        )


def in_memory(array: Any, progress: bool = False, label: str = "chunks") -> Any:
    """Compute `array` if it is lazy."""
    if not is_lazy(array):
        return array
    from dask import config
    from dask.base import get_scheduler
    from dask.callbacks import Callback

    client = getattr(get_scheduler(), "__self__", None)
    with progress_bar(progress, label, array.npartitions, "chunk") as bar:
        if client is None:

            def count(key: Any, *_: Any) -> None:
                bar.update(key[0] == array.name)

            threads = config.get("num_workers", None) or worker_count()
            with Callback(posttask=count) if progress else nullcontext():
                return array.compute(num_workers=threads)
        point_out_if_idle(client)
        if progress:
            from distributed import as_completed, futures_of

            array = array.persist()
            for _ in as_completed(futures_of(array)):
                bar.update()
        return array.compute()


def gather_chunks(
    function: Callable[..., Any], arrays: list[LazyArray | None], label: str, progress: bool
) -> list[Any]:
    """Return ``function(index, *blocks)`` for each chunk, in order. Only these results are kept.

    The arrays have the same number of chunks along each axis, and None is passed on as it is.
    """
    import dask.array as da

    first = arrays[0]
    assert first is not None
    boxes = da.map_blocks(
        partial(_boxed, function),
        *arrays,
        name=unique_name(label),
        chunks=(1,) * first.ndim,
        meta=np.empty((0,) * first.ndim, object),
    )
    return list(in_memory(boxes, progress, label).flat)


def _boxed(function: Callable[..., Any], *blocks: Any, block_id: Any = None) -> Any:
    box = np.empty((1,) * len(block_id), object)
    with single_threaded():
        box[(0,) * box.ndim] = function(block_id, *blocks)
    return box
