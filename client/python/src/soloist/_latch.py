"""One-way signals between threads and event loops."""

import asyncio
import queue
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress


class Latch:
    """Like `threading.Event`, but it holds no mutex.

    So KeyboardInterrupt and fork cannot leave it locked, and a signal handler or a finalizer may
    set it. The price is that a watcher may be called more than once.
    """

    def __init__(self) -> None:
        self.is_set = False
        self._watchers: set[Callable[[], object]] = set()

    def set(self) -> None:
        self.is_set = True
        for watcher in self._watchers.copy():
            watcher()

    @contextmanager
    def watch(self, watcher: Callable[[], object]) -> Iterator[None]:
        """Calls `watcher`, which must not block, on whichever thread finds the latch set."""
        try:
            self._watchers.add(watcher)
            if self.is_set:
                watcher()
            yield
        finally:
            self._watchers.discard(watcher)


def on_this_loop(callback: Callable[[], object]) -> Callable[[], None]:
    """Makes a watcher that calls `callback` on the running event loop."""
    loop = asyncio.get_running_loop()

    def watcher() -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(callback)

    return watcher


def wait_any(*latches: Latch, timeout: float | None = None) -> None:
    woken: queue.SimpleQueue[None] = queue.SimpleQueue()
    with ExitStack() as watches, suppress(queue.Empty):
        for latch in latches:
            watches.enter_context(latch.watch(lambda: woken.put(None)))
        woken.get(timeout=None if timeout is None else max(timeout, 0))


async def wait_any_async(*latches: Latch, timeout: float | None = None) -> None:
    woken = asyncio.Event()
    with ExitStack() as watches, suppress(TimeoutError):
        for latch in latches:
            watches.enter_context(latch.watch(on_this_loop(woken.set)))
        async with asyncio.timeout(timeout):
            await woken.wait()
