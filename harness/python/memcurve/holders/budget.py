"""What the search may cost: a share of the process's life, and a little in advance for jobs that are short."""

from __future__ import annotations

from time import monotonic, thread_time

from . import standstill

SHARE = 0.01
ADVANCE_S = 0.12
MOST_SAVED_S = 1.0  # so that a quiet day is not spent in one slow minute
LONGEST_WALK_S = 0.04


class Budget:
    def __init__(self, born: float) -> None:
        self.saved_s, self.counted_to = ADVANCE_S, born
        self.spent_s = self.longest_s = 0.0

    def credit_s(self) -> float:
        now = monotonic()
        self.saved_s = min(self.saved_s + SHARE * (now - self.counted_to), MOST_SAVED_S)
        self.counted_to = now
        return self.saved_s

    def spend(self, seconds: float) -> None:
        self.saved_s -= seconds
        self.spent_s += seconds


class Pause:
    """A stretch of work on the job's objects, which is charged to the budget."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def __enter__(self) -> float:
        """Return the thread's processor time at which walking has to end."""
        self.began = thread_time()
        standstill.begin()
        return self.began + LONGEST_WALK_S

    def __exit__(self, *exception: object) -> None:
        seconds = thread_time() - self.began
        self.budget.spend(seconds)
        self.budget.longest_s = max(self.budget.longest_s, seconds)
