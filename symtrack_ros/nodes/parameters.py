"""Exposes the settings as ROS parameters."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from symtrack_ros.config import Setting, Settings, list_settings, override_settings
from symtrack_ros.errors import InputError

BUILTIN_PARAMETER_PREFIXES = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class ParameterAdapter:
    """Requires a node created with `automatically_declare_parameters_from_overrides`.

    All nodes share one parameter file, so each validates every override, but declares only the top-level
    settings and those in `sections`.
    """

    def __init__(self, node: Node, sections: Collection[str], on_change: Callable[[Settings], None]) -> None:
        overrides = _to_overrides(node.get_parameters_by_prefix("").values())
        self.settings = override_settings(Settings(), overrides)
        self._on_change = on_change
        for name in overrides:
            node.undeclare_parameter(name)
        declarations: list[Any] = [
            (setting.name, setting.value, _build_descriptor(setting))
            for setting in list_settings(self.settings)
            if setting.name.rpartition(".")[0] in ("", *sections)
        ]
        node.declare_parameters("", declarations, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set_parameters)

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self.settings = override_settings(self.settings, _to_overrides(parameters))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._on_change(self.settings)
        return SetParametersResult(successful=True)


def _to_overrides(parameters: Iterable[Any]) -> dict[str, object]:
    return {
        parameter.name: parameter.value
        for parameter in parameters
        if not parameter.name.startswith(BUILTIN_PARAMETER_PREFIXES)
    }


def _build_descriptor(setting: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.description + (f" [{setting.unit}]" if setting.unit else ""),
        additional_constraints=setting.allowed_values if setting.choices else "",
        read_only=not setting.tunable,
        dynamic_typing=True,  # accepts 1 for 1.0; `Settings` validates the type
    )
    if setting.low is not None and setting.high is not None:
        if isinstance(setting.value, float):
            value_range = FloatingPointRange(from_value=float(setting.low), to_value=float(setting.high))
            descriptor.floating_point_range = [value_range]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(setting.low), to_value=int(setting.high))]
    return descriptor
