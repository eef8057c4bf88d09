"""Runs one landmark network, up to the inputs of its learned scores."""

from collections.abc import Sequence

from symtrack_ros.appearance.blazepose import landmarks, mannequin, scoring, shadows, weights
from symtrack_ros.appearance.blazepose.variants import Variant
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference.network import load_network


class LandmarkNetwork:
    def __init__(self, variant: Variant, settings: Settings) -> None:
        self._variant = variant
        spec = landmarks.build_spec(weights.fetch_weights(settings, variant), variant)
        self._network = load_network(spec, settings, is_batched=True)

    def extract_features(self, crops: Sequence[tuple[Array, Region]]) -> list[scoring.PoseFeatures]:
        """Run on each image and region of `crops`, in one batch."""
        batch = self._network.run_batch([_prepare_crop(*crop) for crop in crops])
        return [
            scoring.compute_pose_features(
                landmarks.decode_landmarks(outputs, region, self._variant), *image.shape[1::-1]
            )
            for (image, region), outputs in zip(crops, batch, strict=True)
        ]


def _prepare_crop(image: Array, region: Region) -> tuple[Array, Region]:
    if isinstance(region, TruncatedRegion):
        return mannequin.render_crop(image, region), landmarks.WHOLE_CROP
    if (gain := shadows.compute_shadow_gain(image, region)) > 1:
        return shadows.render_crop(image, region, gain), landmarks.WHOLE_CROP
    return image, region
