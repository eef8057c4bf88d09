"""A node's frame statistics and faults, for `/diagnostics`. Each `now` is a monotonic time in s."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

STATISTICS_WINDOW = 2.0  # s over which rates and durations are computed
MIN_AGE_COUNT, MAX_AGE_COUNT = 5, 15  # inputs in the median age, so that a few old ones are no fault
FAULT_HOLD_TIME = 0.7  # s for which a fault is reported after its last occurrence
FAULT_EXPIRY = 10.0  # s without an occurrence, after which a fault is logged again
FIRST_INPUT_DELAY = 10.0  # s without the first message before an outage; covers discovery and start-up
OUTAGE_DELAY = 0.3  # s; a node that was busy reads its queue before this has elapsed
RECOVERY_DELAY = 1.5  # s; above MESSAGE_TIMEOUT, so that isolated messages do not end an outage


@dataclass(frozen=True)
class FrameTiming:
    publish_time: float  # s, monotonic
    stage_time: float  # s
    latency: float  # s from the image's stamp to publication


class NodeHealthMonitor:
    def __init__(self) -> None:
        self.refused_count = 0
        self._received_count = self._published_count = self._dropped_count = 0
        self._checked_count = 0  # received frames that `_count_dropped_frames` has processed
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=256)  # arrival time (s), stamp (ns)
        self._input_ages: deque[float] = deque(maxlen=MAX_AGE_COUNT)  # s from stamp to arrival
        self._timings: deque[FrameTiming] = deque(maxlen=256)
        self._faults: dict[str, tuple[str, float]] = {}  # by fault key: message, time of the last occurrence
        self._last_poll_time = 0.0

    def record_input(self, stamp: int, now: float, ros_time: int) -> None:
        """`ros_time` is the node's clock in ns, which is 0 until simulated time starts."""
        self._received_count += 1
        if ros_time:
            self._input_ages.append((ros_time - stamp) / 1e9)
        self._arrivals.append((now, stamp))

    def record_output(self, timing: FrameTiming) -> None:
        self._published_count += 1
        self._timings.append(timing)

    def record_fault(self, message: str, now: float) -> bool:
        """Return whether the fault is new, and so should be logged."""
        key = get_fault_key(message)
        is_new = key not in self._faults or now - self._faults[key][1] >= FAULT_EXPIRY
        self._faults[key] = (message, now)
        return is_new

    def poll_faults(self, now: float) -> list[str]:
        """Return the faults that occurred since the last call or within FAULT_HOLD_TIME."""
        start_time, self._last_poll_time = min(self._last_poll_time, now - FAULT_HOLD_TIME), now
        messages = [message for message, time in self._faults.values() if time >= start_time]
        self._faults = {key: fault for key, fault in self._faults.items() if now - fault[1] < FAULT_EXPIRY}
        return messages

    def compute_input_age(self, now: float) -> float | None:
        """Return the median age in s of the last inputs, or None if they are too few or have stopped."""
        is_current = (
            len(self._input_ages) >= MIN_AGE_COUNT and now - self._arrivals[-1][0] < STATISTICS_WINDOW
        )
        return median(self._input_ages) if is_current else None

    def compute_metrics(self, now: float, stage_time_label: str) -> dict[str, str]:
        """Return the diagnostic values by key. `stage_time_label` starts the keys of the stage time."""
        self._count_dropped_frames()
        arrival_count = sum(now - time < STATISTICS_WINDOW for time, _ in self._arrivals)
        timings = [timing for timing in self._timings if now - timing.publish_time < STATISTICS_WINDOW]
        stage_times = [timing.stage_time for timing in timings]
        metrics = {
            "input rate (Hz)": f"{arrival_count / STATISTICS_WINDOW:.1f}",
            "output rate (Hz)": f"{len(timings) / STATISTICS_WINDOW:.1f}",
            "frames received": str(self._received_count),
            "frames published": str(self._published_count),
            "frames refused": str(self.refused_count),
            "frames dropped": str(self._dropped_count),
            "busy (%)": f"{100 * sum(stage_times) / STATISTICS_WINDOW:.0f}",
        }
        if (input_age := self.compute_input_age(now)) is not None:
            metrics["input age (ms)"] = f"{1000 * input_age:.1f}"
        if timings:
            latencies = [timing.latency for timing in timings]
            for label, durations in (("latency", latencies), (stage_time_label, stage_times)):
                metrics[f"{label} (ms)"] = f"{1000 * median(durations):.1f}"
                metrics[f"{label}, worst (ms)"] = f"{1000 * max(durations):.1f}"
        return metrics

    def _count_dropped_frames(self) -> None:
        """DDS does not report overwritten messages, so estimate their number from the gaps between stamps.

        The frame period is the 10th percentile of the gaps.
        """
        gaps = [(later - earlier) / 1e9 for (_, earlier), (_, later) in pairwise(self._arrivals)]
        new_count, self._checked_count = self._received_count - self._checked_count, self._received_count
        if new_count and (valid_gaps := sorted(gap for gap in gaps if 0 < gap < STATISTICS_WINDOW)):
            period = valid_gaps[len(valid_gaps) // 10]
            self._dropped_count += sum(
                round(gap / period) - 1 for gap in gaps[-new_count:] if period < gap < STATISTICS_WINDOW
            )


class OutageDetector:
    """Debounces whether an input is receiving, so that an outage and its end are each logged once."""

    def __init__(self) -> None:
        self.is_outage = False
        self._outage_delay = FIRST_INPUT_DELAY
        self._change_time: float | None = None  # since when the input has contradicted `is_outage`

    def detect_change(self, is_receiving: bool, now: float) -> bool:
        """Return whether `is_outage` has changed."""
        if is_receiving:
            self._outage_delay = OUTAGE_DELAY
        if is_receiving != self.is_outage:
            self._change_time = None
        elif self._change_time is None:
            self._change_time = now
        elif now - self._change_time >= (RECOVERY_DELAY if self.is_outage else self._outage_delay):
            self.is_outage, self._change_time = not self.is_outage, None
            return True
        return False


def get_fault_key(message: str) -> str:
    """Return `message` without its numbers, which differ between occurrences of one fault."""
    return re.sub(r"[-+\d.]+", "", message)
