import cv2
import numpy as np
import pytest
import synthetic_scene as scene

from symtrack_ros.arrays import to_readonly
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.templates.patches import LimbSites, extract_patches
from symtrack_ros.templates.ssd import compute_costs
from symtrack_ros.templates.tracking import TemplateSearch, track_templates

POINTS = scene.project_points(scene.build_pose()[[0, *range(2, 8)]])  # the legs are outside the image


def track_points(before, after, points, scale):
    images = to_readonly(before), to_readonly(after)
    settings = UpperBodySettings()
    return track_templates(
        images,
        points,
        points,
        LimbSites(WHOLE_BODY.point_sites.weights[:7, :, :7].copy(), WHOLE_BODY.point_sites.radii[:7]),
        TemplateSearch(scale, settings.template_cell),
        settings,
    )


def test_costs_equal_brute_force():
    rng = np.random.default_rng(0)
    template, window = rng.random((3, 7, 7), np.float32), rng.random((3, 13, 16), np.float32)
    mask = np.pad(rng.random((5, 5), np.float32), 1)
    counted = 2 * mask * (np.indices(mask.shape).sum(axis=0) % 2)
    exact = [
        [(counted * (window[:, y : y + 7, x : x + 7] - template) ** 2).sum() for x in range(1, 9)]
        for y in range(1, 6)
    ]
    np.testing.assert_allclose(compute_costs(template, mask, window)[:, :8], exact, rtol=1e-5)


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
def test_templates_find_a_shift_to_a_fraction_of_a_cell(zoom):
    before = cv2.resize(
        scene.render_view(scene.build_pose())[0], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
    )
    before, shift = cv2.GaussianBlur(before, (0, 0), zoom), np.array([4.3, -2.6]) * zoom
    after = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), before.shape[1::-1])
    flow = track_points(before, after, POINTS * zoom, 144.0 * zoom)
    assert np.abs(flow.shifts - shift).max() < 0.35 * zoom
    assert flow.confidences.min() > 0.8


def test_templates_have_no_confidence_on_a_blank_image_or_outside():
    blank, points = np.full((240, 320, 3), 99, np.uint8), POINTS.copy()
    points[0] = -500, 1e7
    flow = track_points(blank, blank, points, 144.0)
    assert flow.confidences[0] == 0
    assert np.isfinite(flow.shifts).all()
    assert flow.covariances[:, 0, 0].min() > 3**2


def test_a_remapped_patch_equals_opencvs_remap():
    image = scene.render_view(scene.build_pose())[0]
    lookup = (np.dstack(np.meshgrid(np.arange(320), np.arange(240))) * 0.875 + 3.25).astype(np.float32)
    window = extract_patches(to_readonly(image), np.array([[100, 80]]), 2, 9, 5, lookup)[0]
    whole = cv2.remap(image, lookup, None, cv2.INTER_LINEAR)
    np.testing.assert_allclose(window.transpose(1, 2, 0), whole[76:85:2, 92:109:2], atol=1)
