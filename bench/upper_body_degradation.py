"""Degradations of real cameras, for rendered frames."""

from dataclasses import replace

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import Camera, Frame

DISTORTION = np.array([-0.2, 0.06, 0.001, -0.001, 0.0])


def add_blur_and_noise(frames: list[Frame]) -> list[Frame]:
    """Add motion blur over half a frame, defocus, noise of 5 grey levels, and a darker right image."""
    degraded = [
        replace(f, image=image)
        for f, image in zip(frames, _simulate_exposure([f.image for f in frames], 1.0), strict=True)
    ]
    if frames[0].right is None:
        return degraded
    rights = _simulate_exposure([f.right for f in frames], 0.85)
    return [replace(f, right=right) for f, right in zip(degraded, rights, strict=True)]


def _simulate_exposure(images: list[Array], gain: float) -> list[Array]:
    rng, flow = (
        np.random.default_rng(int(100 * gain)),
        cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST),
    )
    greys, exposed = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images], []
    grid, noise = (
        _build_pixel_grid(images[0]),
        rng.normal(0, 5, (2 * len(images[0]), *images[0].shape[1:])).astype("f4"),
    )
    for index, image in enumerate(images):
        motion = flow.calc(greys[index], greys[abs(index - 1)], None)
        early, late = (_remap_image(image, cv2.scaleAdd(motion, t, grid)) for t in (-0.17, 0.17))
        smeared = cv2.addWeighted(cv2.addWeighted(early, 0.5, late, 0.5, 0), 2 / 3, image, 1 / 3, 0)
        noise_image = noise[rng.integers(len(image)) :][: len(image)]
        exposed.append(
            cv2.addWeighted(cv2.GaussianBlur(smeared, (0, 0), 0.8), gain, noise_image, 1, 0, dtype=cv2.CV_8U)
        )
    return exposed


def add_distortion(frames: list[Frame]) -> list[Frame]:
    """Add barrel distortion, and rotate the right camera by a degree; the calibration describes both."""
    first = frames[0]
    assert first.camera and first.right_camera
    left, left_map = _build_distorted_camera(first.camera, 0.0, first.image)
    right, right_map = _build_distorted_camera(first.right_camera, 0.01, first.image)
    return [
        replace(
            f,
            image=_remap_image(f.image, left_map),
            right=_remap_image(f.right, right_map),
            camera=left,
            right_camera=right,
        )
        for f in frames
        if f.right is not None
    ]


def _build_distorted_camera(ideal: Camera, angle: float, image: Array) -> tuple[Camera, Array]:
    rotation, grid = cv2.Rodrigues(np.full(3, angle))[0], _build_pixel_grid(image)
    lookup = cv2.undistortPoints(grid.reshape(-1, 1, 2), ideal.matrix, DISTORTION, R=rotation, P=ideal.matrix)
    return replace(ideal, distortion=DISTORTION, rectification=rotation), lookup.reshape(grid.shape)


def add_calibration_error(frame: Frame) -> Frame:
    """The right image 0.7 px too low, 0.2 px too far left and rolled by 0.05°, unknown to the calibration."""
    assert frame.right is not None
    height, width = frame.right.shape[:2]
    error = cv2.getRotationMatrix2D((width / 2, height / 2), 0.05, 1) + np.array([[0, 0, -0.2], [0, 0, 0.7]])
    return replace(frame, right=cv2.warpAffine(frame.right, error, (width, height), flags=cv2.INTER_CUBIC))


def add_depth_noise(frame: Frame) -> Frame:
    """Blotchy noise of 5 mm times the squared distance, smeared edges, 2 px of misalignment, 15% holes."""
    assert frame.depth is not None
    rng, size = np.random.default_rng(frame.stamp), frame.depth.shape[::-1]
    noise, holes = (
        cv2.resize(rng.standard_normal((60, 80), "f4"), size, interpolation=cv2.INTER_CUBIC) for _ in "ab"
    )
    metres = np.roll(cv2.blur(frame.depth.astype("f4") / 1000, (3, 3)), 2, axis=1)
    return replace(
        frame, depth=np.where(holes > np.quantile(holes, 0.85), np.nan, metres + 0.005 * metres**2 * noise)
    )


def _build_pixel_grid(image: Array) -> Array:
    return np.dstack(np.meshgrid(np.arange(image.shape[1]), np.arange(image.shape[0]))).astype("f4")


def _remap_image(image: Array, lookup: Array) -> Array:
    return cv2.remap(image, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
