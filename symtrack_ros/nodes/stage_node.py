"""The base class of the nodes: lifecycle, parameters, stamp validation, faults and diagnostics."""

import time
import traceback
from collections.abc import Callable, Collection
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.messages import get_stamp
from symtrack_ros.nodes.health import FrameTiming, NodeHealthMonitor, OutageDetector, get_fault_key
from symtrack_ros.nodes.parameters import ParameterAdapter
from symtrack_ros.nodes.ros import advertise_topic
from symtrack_ros.nodes.subscriptions import NodeInput
from symtrack_ros.nodes.watchdog import watchdog
from symtrack_ros.results import Status
from symtrack_ros.streams.stamp_validator import StampValidator

TIMER_PERIOD = 0.2  # s between updates of the subscriptions
DIAGNOSTICS_PERIOD = 1.0  # s; a changed diagnostic message is published without waiting for it
NO_CLOCK_FAULT = "use_sim_time is set, but no time arrives on /clock"
STATUS_WARNINGS = {
    Status.CROWDED: "more people are in view than max_people",
    Status.INEXACT: "tracker.solver_iterations is reached: skeletons are feasible but not proven best",
}


class StageNode(LifecycleNode):
    """`configure` creates the stage and `activate` subscribes. `inputs[0]` is the primary input."""

    stage_time_label = "stage time"  # in the diagnostic keys

    def __init__(self, name: str, sections: Collection[str]) -> None:
        """`sections` are the settings sections to declare as parameters, in addition to `nodes`."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.is_started = False
        self.stage: Any = None
        self.inputs: list[Any] = []  # NodeInput; the first is an AdaptiveSubscription or ImageSubscription
        self._health = NodeHealthMonitor()
        self._stamp_validator = StampValidator()
        self._outage_detector = OutageDetector()
        self._configure_error: Exception | None = None
        self._last_report_time, self._last_report_key = 0.0, ""
        self._parameter_adapter = ParameterAdapter(self, ("nodes", *sections), self._on_settings_changed)
        self._diagnostics = advertise_topic(self, "diagnostic_msgs/msg/DiagnosticArray", "/diagnostics")
        # The clock is steady, because simulated time may be paused.
        self.create_timer(
            TIMER_PERIOD, self._run_periodic_tasks, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    @property
    def settings(self) -> Settings:
        return self._parameter_adapter.settings

    # Hooks for subclasses

    def create_stage(self) -> Any:
        """Return the stage, or None if the node has none."""

    def create_inputs(self) -> list[NodeInput]:
        raise NotImplementedError

    def reset(self) -> None:
        """Discard the state of the stream, after a time jump or on deactivation."""
        self.stage.reset()

    def on_timer(self) -> None:
        """Called every TIMER_PERIOD while the node is active."""

    def get_secondary_input_fault(self) -> str:
        """Return why another required input is missing. Called only while the primary input is receiving."""
        return ""

    # Helpers for subscription callbacks

    def guard_callback(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wrap `callback` to report exceptions as faults. Any but InputError also resets the stage."""

        def run_callback(*arguments: Any) -> None:
            try:
                callback(*arguments)
            except InputError as error:
                self._health.refused_count += 1
                self.report_fault(str(error))
            except Exception as error:
                self._health.refused_count += 1
                if self._health.record_fault(f"internal error: {error!r}", time.monotonic()):
                    self.get_logger().error(traceback.format_exc())
                if self.stage:
                    self.stage.reset()

        return run_callback

    def accept_stamp(self, message: Any) -> int:
        """Count a primary input `message` and return its stamp. Raise InputError if it must be skipped."""
        stamp = get_stamp(message)
        self._health.record_input(stamp, time.monotonic(), self.get_clock().now().nanoseconds)
        if self._stamp_validator.validate_stamp(stamp):
            self.report_fault("time has jumped, so tracking is reset")
            self.reset()
        return stamp

    def record_output(self, stamp: int, status: Status, stage_time: float) -> None:
        """Count a published frame that took `stage_time` s, and report the warnings in its `status`."""
        latency = (self.get_clock().now().nanoseconds - stamp) / NANOSECONDS
        self._health.record_output(FrameTiming(time.monotonic(), stage_time, latency))
        for flag, message in STATUS_WARNINGS.items():
            if flag in status:
                self.report_fault(message)

    def report_fault(self, message: str) -> None:
        """Add a non-empty `message` to the diagnostics, and log it if the fault is new."""
        if message and self._health.record_fault(message, time.monotonic()):
            self.get_logger().warning(message)

    # Lifecycle

    def start(self) -> None:
        if self.settings.nodes.autostart:
            self.trigger_configure()
            if self._configure_error:
                raise self._configure_error
            self.trigger_activate()
        self.is_started = True

    def on_configure(self, _: Any) -> TransitionCallbackReturn:
        try:
            with watchdog.allow_loading():
                self.stage, self._configure_error = self.create_stage(), None
        except Exception as error:  # rclpy would discard it
            self._configure_error = error
            if self.is_started:
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        self._stamp_validator, self._outage_detector = StampValidator(), OutageDetector()
        self.inputs = self.create_inputs()
        self._run_periodic_tasks()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        if self.inputs:
            self.guard_callback(self.reset)()
        while self.inputs:
            self.inputs.pop().close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: Any) -> TransitionCallbackReturn:
        self.stage = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _on_settings_changed(self, settings: Settings) -> None:
        if self.stage:
            self.stage.settings = settings

    # Diagnostics

    def _run_periodic_tasks(self) -> None:
        if self.inputs:
            # Callbacks run in subscription order, so the primary input's runs after the others'.
            for subscription in reversed(self.inputs):
                subscription.update()
            self.guard_callback(self.on_timer)()
            self._log_outage()
        now = time.monotonic()
        level, message = self._evaluate_status(now)
        key = get_fault_key(message)
        if (
            now - self._last_report_time > DIAGNOSTICS_PERIOD - TIMER_PERIOD / 2
            or key != self._last_report_key
        ):
            self._last_report_time, self._last_report_key = now, key
            self._publish_diagnostics(
                level, message, self._health.compute_metrics(now, self.stage_time_label)
            )

    def _log_outage(self) -> None:
        primary_input = self.inputs[0]
        if self._outage_detector.detect_change(primary_input.is_receiving, time.monotonic()):
            if self._outage_detector.is_outage:
                self.get_logger().warning(primary_input.fault or f"nothing arrives on {primary_input.topic}")
            else:
                self.get_logger().info(f"messages are arriving on {primary_input.topic}")

    def _evaluate_status(self, now: float) -> tuple[bytes, str]:
        """Return the diagnostic level and message."""
        if not self.inputs:
            if self._configure_error:
                return DiagnosticStatus.ERROR, f"cannot configure: {self._configure_error}"
            return DiagnosticStatus.WARN, "not active"
        primary_input = self.inputs[0]
        secondary_fault = self.get_secondary_input_fault() if primary_input.is_receiving else ""
        self.report_fault(secondary_fault)
        self.report_fault(self._get_input_age_fault(now))
        primary_fault = primary_input.fault
        clock_fault = "" if self.get_clock().now().nanoseconds else NO_CLOCK_FAULT
        faults = (primary_fault, *self._health.poll_faults(now), clock_fault)
        if message := "; ".join(filter(None, faults)):
            return (
                DiagnosticStatus.ERROR if primary_fault or secondary_fault else DiagnosticStatus.WARN,
                message,
            )
        return DiagnosticStatus.OK, "running"

    def _get_input_age_fault(self, now: float) -> str:
        age, max_age = self._health.compute_input_age(now), self.settings.nodes.max_input_age
        if age is None or not 0 < max_age < abs(age):
            return ""
        return (
            f"stamps are {abs(age):.2f} s {'behind' if age > 0 else 'ahead of'} this node's clock, over "
            "nodes.max_input_age: consumers may discard the results (docs/troubleshooting.md)"
        )

    def _publish_diagnostics(self, level: bytes, message: str, metrics: dict[str, str]) -> None:
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.get_namespace(),
            values=[KeyValue(key=key, value=value) for key, value in metrics.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
