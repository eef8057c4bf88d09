"""Limits the model runs that observe possible people."""

import math

from symtrack_ros.config.people import PeopleSettings

MAX_BORROWED_RUNS = 4  # that urgent steps may take from the budget of later frames
MAX_PROBABLE_RUNS = 12  # the same for steps on a probable person, whom earlier failures must not delay
MAX_SAVED_RUNS = 7  # for each visible person; with nobody, the limit is `search_burst`
INITIAL_TIME = 0.7  # s after a start, in which `search_burst` is the limit too: a group may be in view
RESERVED_RUNS = 4  # which a step of low priority may not take


class SearchBudget:
    """A token bucket, which a still scene leaves full, so that a newcomer can start a burst of runs."""

    def __init__(self, settings: PeopleSettings) -> None:
        self.frame_runs_left = 0  # of any network
        self._age = 0.0  # s
        self._run_count = float(settings.search_burst)  # negative while runs are borrowed

    def begin_frame(
        self, elapsed: float, visible_count: int, urgency: float, runs_used: int, settings: PeopleSettings
    ) -> None:
        """Refill for `elapsed` s. In this frame, the existing tracks have taken `runs_used` runs.

        `urgency` is the fraction of `missing_search_rate` that applies.
        """
        rate = settings.search_rate * visible_count if visible_count else settings.idle_search_rate
        rate += settings.missing_search_rate * urgency
        self._age += elapsed
        is_limited = visible_count and self._age > INITIAL_TIME
        capacity = min(MAX_SAVED_RUNS * visible_count if is_limited else math.inf, settings.search_burst)
        self._run_count = min(self._run_count + elapsed * rate, capacity)
        frame_runs = settings.follow_runs + 1 if visible_count else settings.search_runs
        self.frame_runs_left = max(1, frame_runs - runs_used)

    def has_run(self, min_balance: float) -> bool:
        """Whether this frame has a run left, after which at least `min_balance` remain."""
        return self.frame_runs_left > 0 and self._run_count - 1 >= min_balance

    def acquire_run(self, min_balance: float = 0) -> bool:
        if not self.has_run(min_balance):
            return False
        self.frame_runs_left -= 1
        self._run_count -= 1
        return True
