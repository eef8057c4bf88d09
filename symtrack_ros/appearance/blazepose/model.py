"""BlazePose as an appearance model: a person detector, and the heat maps of the landmark network."""

import math
from collections.abc import Sequence

from symtrack_ros.appearance.blazepose import scoring, truncated_scoring
from symtrack_ros.appearance.blazepose.network import LandmarkNetwork
from symtrack_ros.appearance.blazepose.variants import FULL, Variant
from symtrack_ros.appearance.detectors.selection import load_detector
from symtrack_ros.appearance.framing import build_detection
from symtrack_ros.appearance.model import Observation, TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.skeleton import BODY14


class BlazePose:
    skeleton = BODY14

    def __init__(self, settings: Settings, variant: Variant = FULL) -> None:
        self._side_weight = settings.proposals.side_weight
        self._upright_tilt = -math.radians(settings.rotate)
        self._detector = load_detector(settings)
        self._network = LandmarkNetwork(variant, settings)

    def detect(self, image: Array, tile: Region) -> list[Region]:
        boxes = self._detector.detect_boxes(image, tile)
        return [build_detection(*item, tile.tilt, image.shape[1::-1]) for item in boxes]

    def observe(self, image: Array, region: Region) -> Observation:
        """If it is doubtful whether the head is in `image`, this takes more runs, to try both cases."""
        return self.observe_batch([(image, region)])[0]

    def observe_batch(self, crops: Sequence[tuple[Array, Region]]) -> list[Observation]:
        poses = self._network.extract_features(crops)
        return [self._score_run(image, pose) for (image, _), pose in zip(crops, poses, strict=True)]

    def extract_features(self, image: Array, region: Region) -> scoring.PoseFeatures:
        """Run the landmark network, and return the inputs of the learned scores."""
        return self._network.extract_features([(image, region)])[0]

    def _score_run(self, image: Array, pose: scoring.PoseFeatures) -> Observation:
        if not isinstance(pose.region, TruncatedRegion):
            return self._score_without_mannequin(image, pose)
        observation = self._score_with_mannequin(image, pose, pose.region)
        if whole_region := truncated_scoring.propose_whole_region(observation, *pose.image_size):
            alternative = self._score_without_mannequin(image, self.extract_features(image, whole_region))
            return max(observation, alternative, key=lambda item: item.strength)
        return observation

    def _observe_with_mannequin(self, image: Array, region: TruncatedRegion) -> Observation:
        return self._score_with_mannequin(image, self.extract_features(image, region), region)

    def _score_with_mannequin(
        self, image: Array, pose: scoring.PoseFeatures, region: TruncatedRegion
    ) -> Observation:
        observation = truncated_scoring.build_observation(pose, region.facing, self._side_weight)
        if refined_region := truncated_scoring.refine_first_region(region, observation):
            return self._observe_with_mannequin(image, refined_region)
        return observation

    def _score_without_mannequin(self, image: Array, pose: scoring.PoseFeatures) -> Observation:
        """The result may come from a repetition with a mannequin."""
        observation = scoring.build_observation(pose, scoring.estimate_strength(pose), self._side_weight)
        truncation_probability = truncated_scoring.estimate_truncation(pose)
        if not truncated_scoring.needs_mannequin(truncation_probability, observation.strength):
            return observation
        alternatives = []
        for truncated_region in truncated_scoring.propose_truncated_regions(pose, self._upright_tilt):
            alternatives.append(self._observe_with_mannequin(image, truncated_region))
            if max(observation.strength, alternatives[0].strength) < truncated_scoring.MIN_RETRY_STRENGTH:
                break
        return truncated_scoring.select_observation(observation, alternatives, truncation_probability)
