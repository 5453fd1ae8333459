"""The peak memory of a family of processes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def peak_of_children() -> Iterator[list[int]]:
    """Yields a list whose one number is the greatest sum of resident sizes so far. Shared pages count each time."""
    peak, over = [0], threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            with suppress(psutil.Error):
                total = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                peak[0] = max(peak[0], total)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        over.set()
