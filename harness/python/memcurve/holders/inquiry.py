"""Decides when to take a census and when to watch lines, within the budget, and reports what comes of them."""

from __future__ import annotations

import sys
from time import monotonic, thread_time

from .._marks import marks
from . import frames, ownership, probes
from .budget import LONGEST_WALK_S, Budget, Pause
from .census import Census
from .growth import HOST, MAPPED, OTHER_RISES, POOL, RESIDENT, RISE_AT_MARKS, Levels, RecentLevels, gain, visible_gains
from .holder import Holder
from .libraries import Survey
from .references import Keeper, ReferenceWatch
from .report import send_holder, send_name, send_unheld
from .source import lines_that_add
from .trace import ENOUGH_VOTES, Window
from .tracks import Moment, Tracks
from .walk import MOST_NODES

# Censuses are so many polls apart, and ever further as the inquiry gets older.
LEAST_GAP_POLLS, GAP_SHARE = 3, 0.25
LOOKS_BEFORE_SURVEY, LOOKS_WAITED_FOR_SURVEY = 2, 6
SURVEY_PARTS = 6  # one turn of the survey takes so small a part of the credit, to leave enough for what it finds
EXPLAINED_SHARE = 0.5
# While growth differs by less than this from the holders', polls are fewer and censuses wait until they are overdue.
AS_KNOWN_SHARE, AS_KNOWN_STRIDE = 0.05, 5
KNOWN_ITEMS = 16  # a holder that has gained fewer has no sure rate
REPORT_AGAIN_SHARE = 0.15  # of a holder's span, that has to be new for it to be reported again

# Watching lines leaves this much for censuses, except at the turn of a phase or an epoch, when rare growth is likely.
RESERVE_S = 0.03
ROUTINE_RESERVE_S = 0.07  # a census that only brings figures up to date does not use up the advance
ALLOWANCE_S = 0.1  # for one holder, until it is next seen to have grown
LEAST_WINDOW_S, TURN_WINDOW_S = 0.005, 0.02
REFERENCES_S, MOST_REFERENCE_POLLS = 0.15, 20  # for watching references, which is done once


class Inquiry:
    def __init__(self, born: float, is_forked: bool, first_step: int) -> None:
        self.budget = Budget(born)
        self.is_child = is_forked or bool(getattr(sys.modules.get("multiprocessing"), "parent_process", bool)())
        self.first_step = first_step
        send_name()
        self.tracks, self.survey = Tracks(), Survey()
        self.levels, self.recent = Levels(is_forked), RecentLevels()
        self.holders: dict[int, Holder] = {}
        self.window: Window | None = None
        self.most_nodes = MOST_NODES
        self.polls = self.looked_at = self.looks = 0
        self.stride = 1  # the next poll at a mark is to stand for so many
        self.strode = 0  # polls that were counted but not made
        self.has_risen = False
        self.is_urgent = False
        self.now: Moment | None = None
        self.unexplained_since: Moment | None = None
        self.unexplained_looks = 0
        self.opaque = 0.0
        self.said_unheld = False
        self.unheld: tuple[dict[str, int], Moment, Moment] | None = None  # while it waits for the watch on references
        self.references: ReferenceWatch | None = None
        self.has_watched_references = False
        self.keeper: Keeper | None = None

    @property
    def is_worker(self) -> bool:
        return self.is_child and marks.steps == self.first_step

    @property
    def wants_census(self) -> bool:
        is_rising = any(holder.is_rising for holder in self.holders.values())
        return self.has_risen or (self.is_urgent and not self.unexplained_looks) or is_rising

    @property
    def has_work(self) -> bool:
        """Otherwise the agent leaves it alone until the process rises again."""
        return self.wants_census or bool(self.window or self._wants_references() or self._lacking_lines())

    def close(self) -> None:
        window, self.window = self.window, None
        if window:
            window.close()
        if self.references:
            self._end_references()

    def polled(self, has_risen: bool, at_mark: bool) -> None:
        if self._wants_references():
            self._watch_references()
            return
        levels = self.levels.read()
        now = Moment(marks.steps, marks.epochs, monotonic(), levels, at_mark)
        is_answered = bool(self.holders) and not (self.is_urgent or self.unexplained_looks)
        is_as_known = is_answered and self._goes_as_known(now)
        self._count_poll(is_as_known and at_mark)
        self.has_risen |= has_risen
        gap = LEAST_GAP_POLLS if self.is_urgent else max(LEAST_GAP_POLLS, GAP_SHARE * self.polls)
        is_due = not self.looks or self.polls - self.looked_at >= gap
        is_overdue = self.polls >= 2 * self.looked_at  # by now a holder may have been emptied
        is_routine = is_answered and not is_overdue
        is_wanted = self.wants_census and not (is_routine and is_as_known)
        self.recent.add(levels)
        may_empty = any(not holder.bound for holder in self.holders.values())
        if may_empty and not self.is_urgent and self.recent.is_low():  # a holder would be weighed half empty
            is_due = False
        if is_due and is_wanted and self.budget.credit_s() > (ROUTINE_RESERVE_S if is_routine else 0):
            self.close()
            with Pause(self.budget) as deadline:
                self._look(now, deadline)
            self.levels.excuse_ourselves(levels)
        self._trace(self.budget.credit_s() - RESERVE_S)

    def _count_poll(self, may_stride: bool) -> None:
        """Once the growth changes its course, the inquiry is as young as if it had never strode."""
        self.polls += self.stride
        self.strode += self.stride - 1
        self.stride = AS_KNOWN_STRIDE if may_stride else 1
        if self.strode and not may_stride:
            self.polls -= self.strode
            self.looked_at, self.strode = max(self.looked_at - self.strode, 1), 0

    def turned(self) -> None:
        if self._wants_references():
            return
        self._trace(max(self.budget.credit_s() - RESERVE_S, min(self.budget.credit_s(), TURN_WINDOW_S)))

    def _rate_held(self, resource: str, now: Moment) -> float:
        return sum(
            holder.amounts[resource][1] / now.progress_since(holder.since)
            for holder in self.holders.values()
            if resource in holder.amounts and holder.since
        )

    def _goes_as_known(self, now: Moment) -> bool:
        """Say whether the process has grown since the last census by just what its holders would make it."""
        last = self.now
        if not last or last.at_mark != now.at_mark or last.levels.keys() != now.levels.keys():
            return False
        for holder in self.holders.values():
            if holder.bound or not holder.line or holder.items_gained < KNOWN_ITEMS:
                return False
        for resource in now.levels.keys() - {MAPPED, POOL, RESIDENT}:
            expected = self._rate_held(resource, last) * now.progress_since(last)
            slack = AS_KNOWN_SHARE * expected if expected else OTHER_RISES.get(resource, RISE_AT_MARKS)
            if abs(gain(last.levels, now.levels, resource) - expected) >= slack:
                return False
        return True

    def _look(self, now: Moment, deadline: float) -> None:
        has_risen, self.has_risen, self.looked_at, self.now = self.has_risen, False, self.polls, now
        self.looks += 1
        census = Census(most_nodes=self.most_nodes)
        census.take(*self.survey.roots(), deadline)
        if thread_time() > deadline:  # a walk that ends by the clock would end somewhere else each time
            self.most_nodes = max(int(0.8 * len(census.nodes)), MOST_NODES // 10)
        self.tracks.update(census, now)
        self._update_holders(census, now, deadline + LONGEST_WALK_S / 2)
        self.is_urgent = self.looks == 1 or self.tracks.is_undecided(now)
        if has_risen:
            self._account_for_growth(census, now)

    def _update_holders(self, census: Census, now: Moment, deadline: float) -> None:
        chosen = {census.nodes[index].key: index for index in self.tracks.holders(census, now)}
        for key, holder in list(self.holders.items()):
            if key not in chosen and (census.is_whole or key in self.tracks.where):
                holder.withdraw()
                self._tell(holder)
                del self.holders[key]
        for key, index in chosen.items():
            holder = self.holders.get(key) or self._introduce(census, index, deadline)
            holder.measure({name[1]: track for name, track in self.tracks.tracks.items() if name[0] == key})
            holder.small_share = census.small_shares.get(index, 0)
            if holder.library and holder.kind == "container" and not (holder.calls_back or self.has_watched_references):
                holder.calls_back = frames.is_called_back_by(holder.library)
            if holder.is_rising:
                holder.allowance_s = ALLOWANCE_S
            assert holder.since
            last = holder.reported_at
            is_news = not last or now.progress_since(last) >= REPORT_AGAIN_SHARE * now.progress_since(holder.since)
            if is_news or (holder.limit and holder.is_rising):
                self._tell(holder)

    def _introduce(self, census: Census, index: int, deadline: float) -> Holder:
        holder = self.holders[census.nodes[index].key] = Holder(census, index)
        holder.adding_lines = lines_that_add(holder, {root.file for root in census.roots.values()}, deadline)
        holder.line = holder.adding_lines[0] if len(holder.adding_lines) == 1 else None
        return holder

    def _tell(self, holder: Holder) -> None:
        assert self.now
        holder.reported_at = self.now
        send_holder(holder, self.now, self.is_worker)

    def _unexplained(self, gains: dict[str, int], since: Moment, now: Moment) -> dict[str, int]:
        """Return those gains of which the Python objects that grow account for only a little."""
        unexplained = {}
        for resource, grown in gains.items():
            rates = [track.rate(now) for name, track in self.tracks.tracks.items() if name[1] == resource]
            if max([self._rate_held(resource, now), *rates]) * now.progress_since(since) < EXPLAINED_SHARE * grown:
                unexplained[resource] = grown
        return unexplained

    def _account_for_growth(self, census: Census, now: Moment) -> None:
        """Where nothing of the user's grows as the process does, try the libraries, and then say that nothing does."""
        since, opaque = self.unexplained_since or now, census.opaque_count()
        gains = visible_gains(since.levels, now.levels)
        if not gains and since is not now and not self.unexplained_looks:  # slow growth has to add up first
            return
        unexplained = self._unexplained(gains, since, now)
        if not unexplained or since is now:
            self._tell_unheld({}, since, now)
            self.unexplained_since, self.unexplained_looks, self.opaque = now, 0, opaque
            return
        self.unexplained_looks += 1
        if self.unexplained_looks < LOOKS_BEFORE_SURVEY:  # new roots bring theirs
            self.opaque = max(self.opaque, opaque)
        if self.is_urgent or self.unexplained_looks < LOOKS_BEFORE_SURVEY:
            self.is_urgent = True
            return
        if self.survey.find_strays():
            self.is_urgent, self.unexplained_looks = True, -1
            return
        suspects = self.survey.suspects
        may_go_on = self.budget.credit_s() > RESERVE_S / 2
        if may_go_on and not self.survey.is_over:
            self.survey.advance(census.reader.libraries, min(self.budget.credit_s() / SURVEY_PARTS, LONGEST_WALK_S / 2))
            self.is_urgent = not self.survey.has_seen_the_near or self.survey.suspects != suspects
            if self.survey.suspects != suspects:  # they get their turn before any more are looked for
                self.unexplained_looks = -1
        # No variable of the user's leads to it. The libraries' globals are waited for only so long.
        is_surveyed = (
            self.survey.has_seen_the_near or not may_go_on or self.unexplained_looks >= LOOKS_WAITED_FOR_SURVEY
        )
        is_certain = census.is_whole and is_surveyed and self.survey.strays.is_whole and opaque <= self.opaque
        if is_certain and self.unexplained_looks > 0 and not frames.is_building():
            self._tell_unheld(unexplained, since, now)

    def _tell_unheld(self, gains: dict[str, int], since: Moment, now: Moment) -> None:
        if gains.get(HOST) and not self.has_watched_references:
            self.unheld = gains, since, now
        elif gains or self.said_unheld:
            send_unheld(gains or {HOST: 0}, since, now, self.is_worker, self.keeper)
            self.said_unheld = bool(gains)

    def _filled_by_libraries(self) -> list[Holder]:
        """Return the libraries' containers that grow within a call which has called the user's code back."""
        return [one for one in self.holders.values() if one.line and one.calls_back]

    def _wants_references(self) -> bool:
        is_wanted = not self.has_watched_references and bool(self._filled_by_libraries())
        return is_wanted or bool(self.unheld or self.references)

    def _watch_references(self) -> None:
        """Objects that nothing holds may have been kept by a call. Until that is known, nobody is to be blamed."""
        if not self.references:
            self.close()
            with Pause(self.budget):
                self.references, self.looked_at = ReferenceWatch(self.budget, REFERENCES_S), self.polls
        self.polls += 1
        if self.references.is_over or self.polls - self.looked_at > MOST_REFERENCE_POLLS:
            self._end_references()

    def _end_references(self) -> None:
        assert self.references
        references, unheld, self.references, self.unheld = self.references, self.unheld, None, None
        with Pause(self.budget):
            keeper, self.has_watched_references = references.finish(must_be_lost=bool(unheld)), True
        if unheld:
            self.keeper = keeper
            self._tell_unheld(*unheld)
        for holder in self._filled_by_libraries():
            if keeper and ownership.is_same_package(keeper.library, holder.library):
                holder.line, holder.allowance_s = keeper.line, 0
                holder.votes = {keeper.line: ENOUGH_VOTES}
                self._tell(holder)

    def _lacking_lines(self) -> list[Holder]:
        holders = self.holders.values()
        return [one for one in holders if one.allowance_s > 0 and max(one.votes.values(), default=0) < ENOUGH_VOTES]

    def _trace(self, allowance_s: float) -> None:
        if self.window:
            self.window.collect()
            if self.window.is_open:
                return
        self.window, wanted = None, self._lacking_lines()
        if any(not holder.was_traced for holder in wanted):  # most lines are found in the first few steps
            allowance_s = max(allowance_s, LEAST_WINDOW_S)
        if not wanted or allowance_s < LEAST_WINDOW_S or self._wants_references():
            return
        with Pause(self.budget):
            starts, _ = self.survey.roots()
            made = [(holder, probes.make(holder, starts)) for holder in wanted]
            self.window = Window(self.budget, self._tell)
            for holder, its_probes in made:
                self.window.add(holder, its_probes)
            self.window.open(min(allowance_s, ALLOWANCE_S))
        for holder in wanted:
            holder.was_traced = True
            is_watched = self.window.is_open and holder in self.window.holders
            holder.allowance_s -= allowance_s / 2 if is_watched else ALLOWANCE_S
        self.window = self.window if self.window.is_open else None
