"""Settings of the ROS nodes."""

from typing import Literal

from symtrack_ros.config.fields import Section, define_setting


class NodeSettings(Section):
    mode: Literal["auto", "mono", "stereo", "depth"] = define_setting(
        "auto", "3D input; auto uses depth or the right camera if published.", tunable=False
    )
    transport: Literal["auto", "raw", "compressed"] = define_setting(
        "auto", "Image transport; auto prefers raw.", tunable=False
    )
    autostart: bool = define_setting(
        True, "Configure and activate without a lifecycle manager.", tunable=False
    )
    max_skew: float = define_setting(0.01, "Maximum stamp difference within an image pair.", "s", 0, 0.2)
    max_wait: float = define_setting(
        0.1, "Timeout for an image's right or depth image, and then for TF; at most 8 frames.", "s", 0, 5
    )
    max_input_age: float = define_setting(
        0.25, "Difference of stamps from the clock that is reported; 0 for none.", "s", 0, 3600
    )
    stall: float = define_setting(
        0.5, "Input timeout after which the tracker flushes its window.", "s", 0.05, 3600
    )
    hang_timeout: float = define_setting(
        10.0, "Time without progress after which a node is killed.", "s", 2, 86400, tunable=False
    )
