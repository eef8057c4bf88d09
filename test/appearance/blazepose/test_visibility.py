import numpy as np
import pytest

from symtrack_ros.appearance.blazepose.variants import FULL, load_score
from symtrack_ros.appearance.blazepose.visibility import MAP_COLUMN, MEAN_HEAT_COLUMN, estimate_visibility


def estimate_logit_changes(mean_heat, map_logit):
    """Return the (14,) differences from the score alone, for seeded features."""
    score = load_score(FULL, "visibility")
    features = np.random.default_rng(0).normal(0, 0.05, (14, len(score.hidden)))
    features[:, MEAN_HEAT_COLUMN], features[:, MAP_COLUMN] = mean_heat, map_logit / 2
    probability = estimate_visibility(features, FULL)
    return np.log(probability / (1 - probability)) - score(features)


@pytest.mark.parametrize("map_logit", [-4, 4])
def test_the_maps_do_not_change_a_sharp_pose(map_logit):
    np.testing.assert_allclose(estimate_logit_changes(0.6, map_logit), 0, atol=1e-6)


def test_the_maps_raise_the_visibility_only_in_a_very_weak_pose():
    assert estimate_logit_changes(-0.1, 6).max() < 1e-6
    assert estimate_logit_changes(-0.1, -6).max() < -0.5
    assert estimate_logit_changes(-1.0, 6).min() > 0
