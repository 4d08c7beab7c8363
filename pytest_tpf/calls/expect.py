"""Holds replies to an expectation, and reports every one that misses it."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.calls.outcomes import Broken, Unverified

# Names the known fault of TPF that a wrong reply matches, if any.
Matcher: TypeAlias = Callable[[Reply], str | None]

_MOST_FINDINGS = 12


class Expectation:
    def __init__(self, replies: list[Reply], known: Matcher | None) -> None:
        self._replies = replies
        self._known: Matcher = known or (lambda _: None)

    def to_succeed(self) -> None:
        self.that(lambda reply: reply.served, "success")

    def to_fail(self, http: int) -> None:
        self.that(lambda reply: reply.http == http, str(http))

    def to_be_refused(self) -> None:
        """With a 4xx, or on `invoke` with a function error."""
        self.that(lambda reply: reply.refused, "4xx")

    def not_to_crash(self) -> None:
        self.that(lambda reply: not reply.crashed, "success or 4xx")

    def that(self, holds: Callable[[Reply], object], expected: str) -> None:
        """`holds` is true of every reply."""
        wrong = [reply for reply in self._some() if not holds(reply)]
        if any(not reply.served for reply in wrong):
            # A target that has begun to fail every call shows nothing about these ones.
            wrong[0].endpoint.confirm_working()
        self._report([(reply, None) for reply in wrong], expected)

    def without(self, flaw: Callable[[Reply], str | None], expected: str) -> None:
        """`flaw` finds nothing in any reply. What it does find is shown as what we got."""
        self._report([(reply, found) for reply in self._some() if (found := flaw(reply))], expected)

    def _some(self) -> list[Reply]:
        if not self._replies:
            raise Unverified("no such call reached the app: a gateway or a size cap stopped each one")
        return self._replies

    def _report(self, wrong: list[tuple[Reply, str | None]], expected: str) -> None:
        # The team's own faults come first, so that the framework's cannot crowd them out.
        wrong.sort(key=lambda pair: self._known(pair[0]) is not None)
        if wrong:
            raise Broken(
                [reply.finding(expected, got, self._known(reply)) for reply, got in wrong[:_MOST_FINDINGS]]
            )


def expect(replies: Reply | Iterable[Reply], known: Matcher | None = None) -> Expectation:
    """Start an expectation of one reply or of many. Of none, it ends as unverified and never as a pass."""
    return Expectation([replies] if isinstance(replies, Reply) else list(replies), known)
