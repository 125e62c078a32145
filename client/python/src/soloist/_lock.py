"""A lock for a `with` block."""

from types import TracebackType

from ._attempt import Attempt
from ._errors import LeaseLost
from ._lease import Lease


class Lock:
    """Holds a lease for one `with` or `async with` block. From `Client.lock`.

    A block cannot be skipped, so not getting the lock raises `Refused`. If the lease does not last,
    an async block is cancelled after its grace, and either kind of block ends with `LeaseLost`.
    Interrupting or cancelling at any point withdraws the request, or releases the lease.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._unused = [attempt]

    def __enter__(self) -> Lease:
        return self._take().__enter__()

    async def __aenter__(self) -> Lease:
        return await self._take().__aenter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._attempt.__exit__(kind, error, _)
        self._check_that_it_lasted(error)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        await self._attempt.__aexit__(kind, error, _)
        self._check_that_it_lasted(error)

    def _take(self) -> Attempt:
        # If two blocks shared one Lock, the exit of either could release the other's lease.
        try:
            return self._unused.pop()
        except IndexError:
            raise RuntimeError("a Lock serves one `with` block; call client.lock() again") from None

    def _check_that_it_lasted(self, error: BaseException | None) -> None:
        lease = self._attempt.lease
        if error is None and lease and isinstance(lease.release_error, LeaseLost):
            raise lease.release_error
