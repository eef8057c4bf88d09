"""Runs the network of `settings.pose_model`, up to its peaks in the image."""

from collections.abc import Sequence

import numpy as np

from symtrack_ros.appearance.onnx import decoding
from symtrack_ros.appearance.onnx.pose import Run
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region, apply_affine, is_inside_image
from symtrack_ros.inference import spec
from symtrack_ros.inference.onnx_file import inspect_file

DEFAULT_SIZE = (192, 256)
NORMALIZATIONS = {
    "imagenet": spec.IMAGENET,
    "unit": spec.UNIT_RANGE,
    "symmetric": spec.SYMMETRIC_RANGE,
    "bytes": spec.BYTE_RANGE,
}
TWIN_KEYPOINTS = np.array([0, *((np.arange(16) ^ 1) + 1)])


class PoseNetwork:
    def __init__(self, settings: Settings) -> None:
        if not settings.pose_model:
            raise InputError("appearance=onnx requires the setting pose_model: the path of an ONNX file")
        file = inspect_file("pose_model", settings.pose_model, DEFAULT_SIZE)
        if not all(len(shape) > 1 and shape[0] in (1, None) for shape in file.output_shapes):
            raise file.build_output_error(decoding.EXPECTED_OUTPUTS)
        normalization = NORMALIZATIONS[settings.onnx.normalization]
        if settings.onnx.channel_order == "bgr":
            normalization = normalization.to_bgr()
        self.input_size = file.input_size
        self._network, outputs = file.load_network(normalization, 0, settings, is_batched=True)
        self._decode_outputs = decoding.select_decoder(file, outputs, settings.onnx.codec)

    def run_batch(self, crops: Sequence[tuple[Array, Region]]) -> list[Run]:
        """Run on each image and region of `crops`."""
        runs = []
        for (image, region), outputs in zip(crops, self._network.run_batch(crops), strict=True):
            peaks, (height, width) = self._decode_outputs(outputs), image.shape[:2]
            peaks[..., :2] = apply_affine(region.compute_crop_to_image(*self.input_size), peaks[..., :2])
            peaks[..., 2] = peaks[..., 2].clip(0, 1) * is_inside_image(peaks, width, height)
            runs.append(Run(region, (width, height), peaks[TWIN_KEYPOINTS] if region.mirrored else peaks))
        return runs
