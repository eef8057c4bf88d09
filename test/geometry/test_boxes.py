import numpy as np
import pytest

from symtrack_ros.geometry.boxes import compute_coverage, compute_overlaps, stack_boxes


def rasterize_box(box):
    mask = np.zeros((20, 20), bool)
    mask[box[0, 1] : box[1, 1], box[0, 0] : box[1, 0]] = True
    return mask


@pytest.mark.parametrize("seed", range(20))
def test_overlap_and_coverage_equal_pixel_counts(seed):
    box, *others = np.sort(np.random.default_rng(seed).integers(0, 21, (5, 2, 2)), axis=1)
    mask, other_masks = rasterize_box(box), [rasterize_box(other) for other in others]
    expected = [(mask & other).sum() / max((mask | other).sum(), 1) for other in other_masks]
    np.testing.assert_allclose(compute_overlaps(box, stack_boxes(others)), expected)
    covered = sum((mask & other).sum() for other in other_masks) / max(mask.sum(), 1)
    assert compute_coverage(box, stack_boxes(others)) == pytest.approx(min(covered, 1))
    assert compute_coverage(box, stack_boxes([])) == 0
