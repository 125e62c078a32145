"""When to renew a lease, and when to stop trusting it."""

from ._errors import InvalidRequest


class Timing:
    def __init__(self, span: float, grace: float) -> None:
        """`span` is the most that a reply can promise: the ttl, or `max_hold` if that is less."""
        if grace > span / 2:
            raise InvalidRequest(
                f"a grace of {grace:g}s leaves no time to renew a lease of {span:g}s: "
                "it may be half the ttl (and max_hold) at most"
            )
        self.span = span
        self.grace = grace
        # Taken off every promise, for clock drift and for late timers.
        self._margin = min(span / 10, 1) + span / 100
        # At least half of the time before the job must be warned is left for retries.
        self._interval = min(span / 3, (span - self._margin - grace) / 2)

    def deadline(self, sent: float, valid_for: float) -> float:
        """Counted from when the request was sent: nobody knows how long the reply travelled."""
        return sent + valid_for - self._margin

    def renew_at(self, sent: float, valid_for: float) -> float:
        # `valid_for` shrinks as `max_hold` nears, and without a floor heartbeats would spin.
        pause = (valid_for - self._margin - self.grace) / 2
        return sent + min(max(pause, self._interval / 4), self._interval)

    def is_stale(self, deadline: float, now: float) -> bool:
        """Whether a third of a whole lease has gone, so that work needs a heartbeat first."""
        return deadline + self._margin - now <= self.span * 2 / 3

    def urgency(self, deadline: float, now: float) -> float:
        """How soon a call should have reached every coordinator."""
        # The floor keeps a lease that is nearly over from opening connection after connection.
        return max(deadline - self.grace - now, self.span / 4)
