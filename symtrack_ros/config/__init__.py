"""The settings with their units, ranges and descriptions: the schema of YAML, `--set` and ROS parameters."""

from symtrack_ros.config.fields import Setting, list_settings
from symtrack_ros.config.loading import format_parameter_file, load, override_settings
from symtrack_ros.config.settings import Settings

__all__ = ["Setting", "Settings", "format_parameter_file", "list_settings", "load", "override_settings"]
