"""A user's pose network as an appearance model."""

import math
from collections.abc import Sequence

from scipy.special import expit, log_expit

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.detectors.selection import load_detector
from symtrack_ros.appearance.model import Detection, Observation
from symtrack_ros.appearance.onnx.features import Features
from symtrack_ros.appearance.onnx.network import PoseNetwork
from symtrack_ros.appearance.onnx.pose import Run, estimate_pose, frame_points, frame_pose
from symtrack_ros.appearance.onnx.scores import load_scores
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.skeleton import BODY14
from symtrack_ros.tree_model.candidate_pool import CandidatePool

SIDE_GAIN = 0.4  # on `proposals.side_weight`: peaks alone are weak evidence of the sides
MIN_LYING_ASPECT = 1.2  # a box's width over its height, from which turned crops are tried too


class OnnxPose:
    skeleton = BODY14

    def __init__(self, settings: Settings) -> None:
        self._network, self._scores = PoseNetwork(settings), load_scores(settings.onnx.scores)
        self._detector = load_detector(settings)
        self._side_weight = SIDE_GAIN * settings.proposals.side_weight
        self._upright_tilt = -math.radians(settings.rotate)

    def detect(self, image: Array, tile: Region) -> list[Region]:
        return [self._build_detection(*item, tile.tilt) for item in self._detector.detect_boxes(image, tile)]

    def observe(self, image: Array, region: Region) -> Observation:
        return self.observe_batch([(image, region)])[0]

    def observe_batch(self, crops: Sequence[tuple[Array, Region]]) -> list[Observation]:
        return [self._build_observation(run) for run in self._network.run_batch(crops)]

    def _build_detection(self, box: Array, score: float, tilt: float) -> Detection:
        upright, *turned = (
            frame_points(box, tilt + turn, self._network.input_size)
            for turn in (0, math.pi / 2, -math.pi / 2)
        )
        width, height = (box[1] - box[0])[:: 1 if abs(math.cos(tilt)) > 0.5 else -1]
        alternatives = tuple(turned) if width > MIN_LYING_ASPECT * height else ()
        return Detection(**vars(upright), box=box, score=score, alternatives=alternatives)

    def _build_observation(self, run: Run) -> Observation:
        pose = estimate_pose(run)
        features = Features(run, pose)
        logits = {name: score(getattr(features, name)) for name, score in self._scores.items()}
        scores = channels.PartScores(
            location=log_expit(logits["location"]),
            visibility=expit(logits["visibility"]) * (pose.scores > 0),
            side=self._side_weight * logits["sides"][channels.JOINT_GROUPS],
        )
        locations = features.peaks[..., :2].copy()
        pool = CandidatePool(
            *channels.build_pool_arrays(
                locations, features.is_valid, pose.joints, features.estimate_depths(), scores
            )
        )
        region = frame_pose(run, pose, self._upright_tilt, self._network.input_size)
        return Observation(float(expit(logits["person"])), region, pose.size, pose.joints, pose.scores, pool)
