from symtrack_ros.nodes.health import FrameTiming, NodeHealthMonitor, OutageDetector


def test_metrics_report_rates_durations_and_dropped_frames():
    health = NodeHealthMonitor()
    for frame in (*range(30), *range(33, 63)):
        health.record_input(frame * 33_333_333, frame / 30, ros_time=frame * 33_333_333 + 20_000_000)
        health.record_output(FrameTiming(frame / 30, stage_time=0.01, latency=0.025))
    metrics = health.compute_metrics(2.1, "stage time")
    assert metrics["frames dropped"] == "3"
    assert metrics["stage time (ms)"] == "10.0"
    assert metrics["latency (ms)"] == "25.0"
    assert metrics["input age (ms)"] == "20.0"
    assert 27 <= float(metrics["output rate (Hz)"]) <= 29
    assert health.compute_metrics(10, "stage time")["frames dropped"] == "3"


def test_the_input_age_ignores_a_few_old_inputs_and_a_missing_clock():
    health = NodeHealthMonitor()
    for _ in range(10):
        health.record_input(10**9, 1.0, ros_time=0)
    for age, expected_age in ((60, None), (60, None), (-1, None), (-1, None), (-1, -1)):
        health.record_input(100 * 10**9, 1.0, ros_time=(100 + age) * 10**9)
        assert health.compute_input_age(1.0) == expected_age
    assert health.compute_input_age(10.0) is None


def test_a_fault_is_logged_once_and_reported_at_least_once():
    health = NodeHealthMonitor()
    assert health.record_fault("late by 0.1 s", 100)
    assert not health.record_fault("late by 0.25 s", 101)
    assert health.poll_faults(105) == ["late by 0.25 s"]
    assert health.poll_faults(106) == []
    assert health.record_fault("late by 3 s", 200)


def list_outage_changes(receiving_flags):
    """Return (index, is_outage) of each change, for flags that are 0.2 s apart."""
    detector = OutageDetector()
    return [
        (index, detector.is_outage)
        for index, is_receiving in enumerate(receiving_flags)
        if detector.detect_change(is_receiving, 0.2 * index)
    ]


def test_each_outage_and_each_recovery_is_detected_once():
    flags = 2 * (10 * [True] + 100 * [False])
    assert list_outage_changes(flags) == [(12, True), (118, False), (122, True)]


def test_a_busy_node_and_a_slow_start_are_not_outages():
    assert list_outage_changes(25 * [False] + 10 * [True, False]) == []


def test_an_input_that_never_starts_is_an_outage():
    assert list_outage_changes(100 * [False]) == [(50, True)]


def test_isolated_messages_do_not_end_an_outage():
    assert list_outage_changes(10 * (5 * [True] + 5 * [False])) == [(7, True)]
