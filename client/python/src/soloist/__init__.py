"""Run a job on one replica at a time.

    client = soloist.Client()

    @client.job("nightly-report", timeout=600)
    def report():
        build_report(soloist.current_lease().fencing_token)

    with client.lock("order:1234", wait=2) as lease:
        ...

Both work with asyncio too. `Scheduler` runs jobs on a schedule.
"""

from ._client import Client
from ._errors import (
    InvalidRequest,
    LeaseLost,
    NotAllowed,
    Reason,
    Refused,
    SoloistError,
    Stopped,
    TimedOut,
    Unavailable,
)
from ._job import Job, Run, current_lease
from ._lease import Lease
from ._lock import Lock
from ._scheduler import Scheduler

__all__ = [
    "Client",
    "InvalidRequest",
    "Job",
    "Lease",
    "LeaseLost",
    "Lock",
    "NotAllowed",
    "Reason",
    "Refused",
    "Run",
    "Scheduler",
    "SoloistError",
    "Stopped",
    "TimedOut",
    "Unavailable",
    "current_lease",
]
