"""Settings for the networks of `pose_model` and `detector_model`."""

from typing import Literal

from symtrack_ros.config.fields import Section, define_setting


class OnnxSettings(Section):
    normalization: Literal["imagenet", "unit", "symmetric", "bytes"] = define_setting(
        "imagenet", "Input of pose_model: standardized, 0 to 1, -1 to 1, or 0 to 255.", tunable=False
    )
    channel_order: Literal["rgb", "bgr"] = define_setting("rgb", "Input of pose_model.", tunable=False)
    codec: Literal["msra", "udp"] = define_setting(
        "msra", "Alignment of the heat maps; udp for ViTPose and other UDP models.", tunable=False
    )
    scores: str = define_setting(
        "", "Scores from `symtrack calibrate`; empty for the bundled ones.", tunable=False
    )
    detector_family: Literal["auto", "yolo", "yolox", "rtmdet"] = define_setting(
        "auto", "Normalization of detector_model; auto reads it from the graph.", tunable=False
    )
