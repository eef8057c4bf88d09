"""Amplifies and denoises dim images, on which the networks and the thresholds in gray levels fail."""

from dataclasses import replace

import cv2
import numpy as np

from symtrack_ros.frames import Frame

WHITE_QUANTILE, WHITE_LEVEL = 0.99, 220  # the gain maps this quantile of the brightest channel to this level
MIN_GAIN, MAX_GAIN = 2.0, 24.0  # an image that requires less than MIN_GAIN is left unchanged
GAIN_HYSTERESIS = 1.3  # ratio; a constant gain keeps optical flow and frame differences valid
MIN_DENOISED_GAIN = 3.5
NOISE_RANGE = 8.0  # gray levels of the input, summed over the channels, that the bilateral filter smooths
MAX_BILATERAL_PIXELS = 400_000  # above which a linear filter, which is faster, blurs no detail of a crop
SAMPLE_COUNT = 48  # along the shorter side


class ExposureNormalizer:
    def __init__(self) -> None:
        self._gain = 1.0

    def normalize_frame(self, frame: Frame) -> Frame:
        image, stride = frame.image, max(1, min(frame.image.shape[:2]) // SAMPLE_COUNT)
        samples = image[::stride, ::stride].ravel()
        rank = int(WHITE_QUANTILE * len(samples))
        gain = min(WHITE_LEVEL / max(int(np.partition(samples, rank)[rank]), 1), MAX_GAIN)
        if not 1 / GAIN_HYSTERESIS < gain / self._gain < GAIN_HYSTERESIS:
            self._gain = gain
        if self._gain < MIN_GAIN:
            return frame
        image = cv2.convertScaleAbs(image, alpha=self._gain)
        if self._gain >= MIN_DENOISED_GAIN and image.size <= 3 * MAX_BILATERAL_PIXELS:
            image = cv2.bilateralFilter(image, 5, NOISE_RANGE * self._gain, 1.5)
        elif self._gain >= MIN_DENOISED_GAIN:
            image = cv2.blur(image, (3, 3))
        return replace(frame, image=image)
