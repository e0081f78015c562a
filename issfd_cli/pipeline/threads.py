"""Iterators that work on another thread, a few items ahead of their caller or behind it."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

DEPTH = 4  # items


def produce_ahead[T](items: Generator[T], may_stall: bool = False) -> Generator[T]:
    """Closing waits for the thread, unless it `may_stall`, as a read from a pipe can."""
    ready: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
    room, closed = threading.Semaphore(DEPTH), threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                while room.acquire() and not closed.is_set():
                    ready.put(next(items))
        except BaseException as end:
            ready.put(end)

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while not isinstance(item := ready.get(), BaseException):
            room.release()
            yield item
        if not isinstance(item, StopIteration):
            raise item
    finally:
        closed.set()
        room.release()
        thread.join(0 if may_stall else None)


def map_behind[T, R](work: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    """`map`, with `items` iterated here and `work` done on one other thread."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(1) as thread:
        for item in items:
            pending.append(thread.submit(work, item))
            while pending and (len(pending) > DEPTH or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
