"""Occlusion-aware human pose tracking for ROS 2."""

from pkgutil import extend_path

# The generated `symtrack_ros.msg` may be installed in another directory of the same name.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
