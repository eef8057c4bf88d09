"""The heavy landmark network on tracked people, in turn with the full one.

The tracker merges the candidates of both, and their errors differ. The full network also does the search and
follows people whose head is outside the image, for which only it has scores. It takes a quarter of the time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import expit

from symtrack_ros.appearance.blazepose import scoring, truncated_scoring
from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.appearance.blazepose.network import LandmarkNetwork
from symtrack_ros.appearance.blazepose.variants import HEAVY
from symtrack_ros.appearance.model import FacingRegion, Observation
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region

MIN_STRENGTH = 0.35  # of the full network's run: above that of a lone limb, which only its scores reject


@dataclass(frozen=True)
class HeavyRegion(FacingRegion):
    """A region whose next run is the heavy network's."""


class HeavyBlazePose(BlazePose):
    def __init__(self, settings: Settings) -> None:
        self._heavy_network = LandmarkNetwork(HEAVY, settings)
        super().__init__(settings)

    def observe_batch(self, crops: Sequence[tuple[Array, Region]]) -> list[Observation]:
        full = iter(super().observe_batch([crop for crop in crops if not isinstance(crop[1], HeavyRegion)]))
        poses = self._heavy_network.extract_features(
            [crop for crop in crops if isinstance(crop[1], HeavyRegion)]
        )
        heavy = map(self._score_heavy_run, poses)
        return [next(heavy if isinstance(region, HeavyRegion) else full) for _, region in crops]

    def _score_heavy_run(self, pose: scoring.PoseFeatures) -> Observation:
        strength = float(expit(pose.compute_score("person", pose.compute_deep_features())))
        return scoring.build_observation(pose, strength, self._side_weight)

    def _score_run(self, image: Array, pose: scoring.PoseFeatures) -> Observation:
        observation = super()._score_run(image, pose)
        if (
            isinstance(observation.region, FacingRegion)
            and observation.strength >= MIN_STRENGTH
            and truncated_scoring.estimate_truncation(pose) < truncated_scoring.POSSIBLE_TRUNCATION
        ):
            return replace(observation, region=HeavyRegion(**vars(observation.region)))
        return observation
