import numpy as np
import pytest

from symtrack_ros.geometry.capsules import measure_axis_offsets


@pytest.mark.parametrize("seed", range(3))
def test_axis_offsets_equal_a_dense_search_along_each_axis(seed):
    points, starts, ends = np.random.default_rng(seed).normal(size=(3, 6, 3))
    ends[0] = starts[0]  # a sphere
    offsets = points[:, None, None] - np.linspace(starts, ends, 4001, axis=1)
    lateral = np.linalg.norm(offsets[..., :2], axis=-1)
    nearest = lateral.argmin(axis=2, keepdims=True)
    distances, depth_offsets = measure_axis_offsets(points, starts, ends)
    np.testing.assert_allclose(distances, lateral.min(axis=2), atol=1e-3)
    np.testing.assert_allclose(
        depth_offsets, np.take_along_axis(offsets[..., 2], nearest, 2)[..., 0], atol=1e-3
    )
