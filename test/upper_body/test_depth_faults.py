"""Each fault of the 3D input is named, 2D output continues, and 3D returns within a second."""

from dataclasses import replace

import numpy as np
import pytest
import synthetic_scene as scene
from synthetic_scene import LEFT, RIGHT, compute_errors, compute_pixel_errors, compute_waving_pose, run_stage

from symtrack_ros.results import DepthSource, Status

ZOOMED_MATRIX = LEFT.matrix * [[1.02], [1.02], [1]]
FROZEN_IMAGES = (
    scene.render_frame(0, compute_waving_pose(0), "stereo").right,
    scene.render_frame(0, compute_waving_pose(0), "depth").depth,
)


def override_frame(**values):
    return lambda frame: replace(frame, **values)


def override_right_camera(**values):
    return override_frame(right_camera=replace(RIGHT, **values))


STEREO_FAULTS = {
    "left camera's calibration is missing": override_frame(camera=None),
    "right camera's calibration is missing": override_frame(right_camera=None),
    "calibration is zero": override_right_camera(matrix=np.zeros((3, 3)), projection=np.zeros((3, 4))),
    "projection P is zero": override_right_camera(projection=np.zeros((3, 4))),
    "NaN": override_right_camera(matrix=LEFT.matrix * np.nan),
    "is for 640x480, but its image is 320x240": override_right_camera(width=640, height=480),
    "distortion model 'other'": override_right_camera(distortion=np.ones(5), model="other"),
    "baseline is zero": override_frame(right_camera=LEFT),
    "baseline is 120 m": override_right_camera(projection=RIGHT.projection * [1, 1, 1, 1000]),
    "impossible size, over 2.4 m": override_right_camera(projection=RIGHT.projection * [1, 1, 1, 2]),
    "one above the other": override_right_camera(projection=np.column_stack([LEFT.matrix, [0, -30, 0]])),
    "differ in focal length": override_right_camera(projection=RIGHT.projection * [[1.1], [1.1], [1]]),
    "cameras are swapped": override_frame(camera=replace(RIGHT, matrix=ZOOMED_MATRIX), right_camera=LEFT),
    "lacks the rotation": override_frame(
        camera=replace(LEFT, matrix=ZOOMED_MATRIX, projection=np.c_[ZOOMED_MATRIX, [-30, 0, 0]]),
        right_camera=LEFT,
    ),
    "matrix K is singular or transposed": override_right_camera(matrix=LEFT.matrix.T),
    "differ in size": lambda f: replace(f, right=f.right[:200], right_camera=replace(RIGHT, height=200)),
    "images are swapped": lambda f: replace(f, right=np.roll(f.image, 9, axis=1)),
    "same as the left": lambda f: replace(f, right=f.image),
    "rows are 5.0 px apart": lambda f: replace(f, right=np.roll(f.right, 5, axis=0)),
    "right image is dark": lambda f: replace(f, right=f.right // 40),
    "right image is frozen": override_frame(right=FROZEN_IMAGES[0]),
    "right image is missing": override_frame(right=None, right_camera=None),
    "no depth is found": lambda f: replace(
        f, right=np.random.default_rng(f.stamp).integers(0, 256, f.right.shape, np.uint8)
    ),
}
DEPTH_FAULTS = {
    "colour camera's calibration is missing": override_frame(camera=None),
    "in the frame 'depth', not 'camera'": override_frame(depth_camera=replace(LEFT, frame_id="depth")),
    "intrinsics differ": override_frame(depth_camera=replace(LEFT, matrix=LEFT.matrix * 1.05)),
    "depth image is 320x120, not a multiple of 320x240": lambda f: replace(f, depth=f.depth[::2]),
    "impossible size, over 2.4 m": lambda f: replace(f, depth=f.depth * 2),
    "impossible size, under 0.35 m": lambda f: replace(f, depth=f.depth / 10),
    "depth image is empty": override_frame(depth=np.zeros((240, 320), np.uint16)),
    "depth image is frozen": override_frame(depth=FROZEN_IMAGES[1]),
    "no depth is found": lambda f: replace(f, depth=f.depth * 1000),
}


@pytest.mark.parametrize(
    ("mode", "cause"),
    [("stereo", cause) for cause in STEREO_FAULTS] + [("depth", cause) for cause in DEPTH_FAULTS],
)
def test_a_fault_is_named_and_recovered_from(stage, mode, cause):
    run_stage(stage, compute_waving_pose, range(0, 6, 2), mode)
    results = run_stage(
        stage,
        compute_waving_pose,
        range(6, 30, 2),
        mode,
        (STEREO_FAULTS if mode == "stereo" else DEPTH_FAULTS)[cause],
    )
    assert cause in results[-1].reason and Status.NO_3D in results[-1].status
    assert (results[-1].people[0].depth_source == DepthSource.ABSENT).all()
    assert compute_pixel_errors(results[-1], compute_waving_pose, 28).max() < 6
    for index, result in zip(range(6, 30, 2), results, strict=True):
        measured = result.people[0].depth_source == DepthSource.MEASURED
        assert (compute_errors(result, compute_waving_pose, index)[measured] < 0.15).all()
    recovered = run_stage(stage, compute_waving_pose, range(30, 46, 2), mode)[-1]
    assert (recovered.status, recovered.reason) == (Status.OK, "")
    assert compute_errors(recovered, compute_waving_pose, 44).mean() < 0.03
