"""The root of the settings: those that several stages share, and the sections."""

from pathlib import Path
from typing import Literal

from symtrack_ros.config.bodies import BodySettings
from symtrack_ros.config.fields import Section, define_setting
from symtrack_ros.config.hands import HandSettings
from symtrack_ros.config.nodes import NodeSettings
from symtrack_ros.config.onnx import OnnxSettings
from symtrack_ros.config.people import PeopleSettings
from symtrack_ros.config.proposals import ProposalSettings
from symtrack_ros.config.tracker import TrackerSettings
from symtrack_ros.config.upper_body import UpperBodySettings


class Settings(Section):
    lag: int = define_setting(5, "Delay of the published skeletons.", "frames", 0, 300, tunable=False)
    max_people: int = define_setting(8, "Maximum number of tracked people.", "", 1, 32)
    rotate: Literal[0, 90, 180, 270] = define_setting(
        0, "Clockwise rotation that makes the image upright. Results use input pixels.", "degrees"
    )
    fixed_frame: str = define_setting(
        "", "Stationary TF frame, such as odom, for a moving camera.", tunable=False
    )
    target_frame: str = define_setting(
        "", "TF frame of `bodies`; empty for the camera's optical frame.", tunable=False
    )
    floor_frame: str = define_setting(
        "", "Level TF frame on the floor; if empty, base_footprint or else fixed_frame.", tunable=False
    )
    robot_description: str = define_setting(
        "", "The robot's URDF, or its path; if empty, the topic /robot_description.", tunable=False
    )
    self_filter: bool = define_setting(True, "Exclude the links of robot_description.", tunable=False)
    ignore_mask: str = define_setting(
        "", "Path of an image that is white where the camera's image is ignored.", tunable=False
    )
    appearance: Literal["blazepose", "blazepose_lite", "blazepose_heavy", "onnx", "hog"] = define_setting(
        "blazepose", "Appearance model; see networks.md.", tunable=False
    )
    pose_model: str = define_setting("", "ONNX pose network for appearance=onnx.", tunable=False)
    detector_model: str = define_setting(
        "", "ONNX person detector; empty for the default one.", tunable=False
    )
    parts_model: str = define_setting(
        "", "HOG model from `symtrack train-parts`; empty for the bundled one.", tunable=False
    )
    model_dir: str = define_setting(
        "", "Directory of the weights; if empty, they are downloaded once.", tunable=False
    )
    device: str = define_setting("CPU", "A device of OpenVINO, or CUDA or TensorRT.", tunable=False)
    runtime: Literal["auto", "openvino", "onnxruntime"] = define_setting(
        "auto", "Inference library; auto is onnxruntime for CUDA and TensorRT.", tunable=False
    )
    precision: Literal["auto", "f32", "bf16", "int8"] = define_setting(
        "auto", "Inference precision; auto is bf16 if the CPU has it, else int8 on x86.", tunable=False
    )
    image_decoder: Literal["builtin", "cv_bridge"] = define_setting(
        "builtin", "Decoder of image messages in the nodes.", tunable=False
    )
    onnx: OnnxSettings = OnnxSettings()
    people: PeopleSettings = PeopleSettings()
    proposals: ProposalSettings = ProposalSettings()
    tracker: TrackerSettings = TrackerSettings()
    upper_body: UpperBodySettings = UpperBodySettings()
    bodies: BodySettings = BodySettings()
    hands: HandSettings = HandSettings()
    nodes: NodeSettings = NodeSettings()

    def list_paths(self, with_models: bool = True) -> list[Path]:
        """Return the files that the settings name."""
        models = self.pose_model, self.detector_model, self.onnx.scores, self.parts_model
        texts = *(models if with_models else ()), self.ignore_mask, self.robot_description
        return [Path(text).expanduser() for text in texts if text and "<" not in text]  # a URDF may be inline
