"""Thread usage: one thread for each segment, and no intra-op parallelism in torch."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from joblib import cpu_count

# Each thread holds one segment in memory, and further threads would mostly wait for the GIL.
MAX_THREADS = 8


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Use one intra-op thread: small layers gain little from more, and stall on busy cores."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Yield `function(item)` in input order. Closing the iterator cancels the pending items."""
    if len(items) == 1:  # starting a thread takes as long as a tenth of a short segment
        yield function(items[0])
        return
    thread_count = min(cpu_count(), MAX_THREADS)
    pool = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
