"""The one thread on which all of a process's calls and renewals run.

It runs none of the application's code, so a job that blocks cannot starve it.
"""

import asyncio
import atexit
import contextvars
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from ._latch import Latch, wait_any

T = TypeVar("T")

CONNECT_TIMEOUT = 3.0
EXIT_TIMEOUT = 2.0
"""How long the process waits, as it exits, for releases that are under way."""
THREAD_NAME = "soloist"

log = logging.getLogger("soloist")


def in_thread(function: Callable[[], T], *, name: str | None = None) -> "asyncio.Future[T]":
    """Unlike asyncio's executor, this never queues and still works while the interpreter exits."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name=name).start()
    return asyncio.wrap_future(result)


class Background(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        # Its tasks and connections. A forked child inherits them and must never finalize them,
        # which would disturb the parent's sockets. It cannot: the vanished thread holds this loop.
        self.alive: set[object] = set()
        self.awaited_at_exit: set[Latch] = set()
        self._pid = os.getpid()
        threading.Thread(target=self.run_forever, name=THREAD_NAME, daemon=True).start()

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def call(self, callback: Callable[[], object]) -> None:
        """May be used from any thread."""
        if not self.is_inherited:
            self.call_soon_threadsafe(callback, context=contextvars.Context())

    def spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = self.create_task(work)
        self.alive.add(task)
        task.add_done_callback(self.alive.discard)
        return task

    def await_at_exit(self, release: Latch) -> None:
        self.awaited_at_exit.add(release)
        if release.is_set:
            self.awaited_at_exit.discard(release)

    def warn(self, message: str) -> None:
        # A log handler may block, on a full pipe or a mail server.
        with suppress(RuntimeError):
            threading.Thread(target=log.warning, args=["%s", message], daemon=True).start()

    async def getaddrinfo(self, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(lambda: socket.getaddrinfo(*args, **kwargs))

    async def create_connection(self, *args: Any, **kwargs: Any) -> Any:
        """Adds the time limits for which grpclib has no settings."""
        if kwargs.get("ssl"):
            kwargs["ssl_shutdown_timeout"] = 0.1
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                return await super().create_connection(*args, **kwargs)
        except TimeoutError:
            raise ConnectionError(f"no connection within {CONNECT_TIMEOUT:g}s") from None


_by_process: dict[int, Background] = {}
_starting: dict[int, threading.Lock] = {}


def background() -> Background:
    """This process's loop, started on first use."""
    pid = os.getpid()
    with _starting.setdefault(pid, threading.Lock()):
        if pid not in _by_process:
            _by_process[pid] = Background()
        return _by_process[pid]


@atexit.register
def _finish_releases() -> None:
    # Leases that are still in use are left to expire: a daemon thread may be working under one.
    if loop := _by_process.get(os.getpid()):
        deadline = time.monotonic() + EXIT_TIMEOUT
        for release in loop.awaited_at_exit.copy():
            wait_any(release, timeout=deadline - time.monotonic())


# At DEBUG, grpclib's header compression logs every header, and one of ours holds the token.
for _name in ("hpack.hpack", "hpack.table"):
    logging.getLogger(_name).addFilter(lambda _: threading.current_thread().name != THREAD_NAME)
