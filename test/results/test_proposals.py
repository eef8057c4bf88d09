import math
from dataclasses import replace

import pytest
from synthetic_walk import build_candidates, build_proposals, compute_pose

from symtrack_ros.errors import InputError

CANDIDATES = build_candidates(compute_pose(0), 0)


def test_probability_is_unknown_by_default():
    assert math.isnan(CANDIDATES.probability)


@pytest.mark.parametrize(
    ("valid", "invalid"), [(0.0, -0.01), (1.0, 1.01), (math.nan, math.inf), (0.5, -math.inf)]
)
def test_probability_must_be_nan_or_in_the_unit_interval(valid, invalid):
    build_proposals(replace(CANDIDATES, probability=valid)).validate_fields()
    with pytest.raises(InputError, match=f"person 1: probability is {invalid}, not 0 to 1 or NaN"):
        build_proposals(replace(CANDIDATES, probability=invalid)).validate_fields()
