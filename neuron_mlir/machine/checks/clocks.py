"""Vector clocks (Fidge; Mattern), driven by the semaphores alone.

A timeline is a series of events of which each, once known to have happened, implies the earlier
ones: an engine's completions, its sequencer's steps, a queue, or the direct transfers that post to
one semaphore.
A clock holds the latest event of each timeline that is known to have happened.
"""

import operator
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.checks.findings import Findings
from neuron_mlir.machine.checks.spaces import Site
from neuron_mlir.machine.streams import Update, Wait

Clock = NDArray[np.int32]
"""Shared between events, so never changed."""

_MOST_GROUPS = 1 << 14


class Event(NamedTuple):
    """The end of an instruction or a transfer."""

    site: Site
    clock: Clock
    """What had happened when it issued."""
    timeline: int
    number: int
    is_in_order: bool = True
    """Whether it always ends after the earlier events of its timeline."""

    def precedes(self, other: "Event") -> bool:
        """Whether this is sure to end before `other` does."""
        is_ahead = other.is_in_order and self.timeline == other.timeline
        return is_ahead or bool(other.clock[self.timeline] >= self.number)

    def told_to(self, clock: Clock) -> Clock:
        """`clock`, knowing of this event."""
        if clock[self.timeline] >= self.number:
            return clock
        joined: Clock = np.maximum(clock, self.clock)
        joined[self.timeline] = self.number
        return joined


@dataclass(slots=True)
class _Group:
    """Posts that may come in any order among themselves, and after all earlier groups."""

    posts: list[Event]
    total: int
    """The count once they all have come."""
    least: int
    """The smallest of their increments."""
    waiter: Site | None = None
    sets: bool = False
    """Whether they replace the count, so that every later post must follow them."""


class Semaphore:
    """Which posts a wait vouches for: those without which its count cannot be reached."""

    def __init__(self, number: int, findings: Findings) -> None:
        self._number, self._findings = number, findings
        self._groups: list[_Group] = []
        self._total = 0
        """The sum of the increments since it was last set."""
        self._taken = 0
        self._lowered_by: Event | None = None

    def post(self, event: Event, update: Update) -> None:
        """Expect `update` when `event` happens. Call it as the instruction issues."""
        change = update.change(0, update.value)
        if update.change(1, update.value) == change:
            self.set(event, change)
        elif change < 0:
            self._taken, self._lowered_by = self._taken - change, event
        elif change:
            self._total += change
            self._add(_Group([event], self._total, change))

    def set(self, event: Event, count: int) -> None:
        if self._groups and self._groups[-1].sets and not (count or self._total):
            zeroed = self._groups[-1]  # several engines may clear it, in any order
            zeroed.posts = [*(post for post in zeroed.posts if not post.precedes(event)), event]
            return
        for post in self._groups[-1].posts if self._groups else ():
            if not post.precedes(event):
                note = "this may post to it before or after"
                self._findings.add(
                    "race", event.site, partial(self._race, event, "sets", post, note)
                )
        self._groups, self._total, self._taken = [_Group([event], count, 1, sets=True)], count, 0
        self._lowered_by = event

    def _add(self, group: _Group) -> None:
        (event,), groups = group.posts, self._groups
        while groups and (late := [p for p in groups[-1].posts if not p.precedes(event)]):
            earlier = groups.pop()
            if earlier.sets:
                race = partial(
                    self._race, event, "posts to", late[-1], "this may set it afterwards"
                )
                self._findings.add("race", event.site, race)
            elif earlier.waiter:
                error = self._race(event, "may post to", late[-1], "this may post after it")
                note = f"so {earlier.waiter} may wait for either"
                self._findings.add(
                    "race", event.site, partial(error.noting, note, earlier.waiter.source)
                )
            earlier.posts += group.posts
            group = _Group(earlier.posts, group.total, min(group.least, earlier.least))
        groups.append(group)
        if len(groups) > 2 * _MOST_GROUPS:  # a wait for one of these then learns too much
            del groups[:_MOST_GROUPS]

    def awaited(self, wait: Wait, site: Site, clock: Clock) -> Clock:
        """`clock`, once the wait has been met."""
        if wait.holds not in (operator.ge, operator.gt) and self._lowered_by:
            clock = self._lowered_by.told_to(clock)
        count = wait.value + (wait.holds is operator.gt)
        if wait.holds in (operator.le, operator.lt) or not count:
            return clock
        count += self._taken
        reached = bisect_left(self._groups, count, key=lambda group: group.total - group.least)
        if reached:
            group = self._groups[reached - 1]
            group.waiter = site
            for post in reversed(group.posts):
                clock = post.told_to(clock)
        return clock

    def _race(self, event: Event, verb: str, other: Event, note: str) -> Error:
        message = (
            f"{event.site} {verb} semaphore {self._number}, but no wait orders that with "
            f"{other.site}"
        )
        return Error(message, "race", event.site.source).noting(note, other.site.source)
