from dataclasses import replace

import pytest
from synthetic_walk import build_candidates, build_proposals, compute_pose, to_stamp

from symtrack_ros.config import Settings
from symtrack_ros.evaluation.baselines import BASELINES

PROBABILITIES = [0.25, 0.5, 0.75]
EXPECTED_PROBABILITIES = {
    "best_per_frame": PROBABILITIES,
    "n_best_crf": PROBABILITIES,
    "no_exclusion": [0.5, 0.75, 0.75],
    "whole_clip": [0.75] * 3,
}


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_carry_the_probability(name):
    stream = [
        build_proposals(replace(build_candidates(compute_pose(0), to_stamp(index / 30)), probability=value))
        for index, value in enumerate(PROBABILITIES)
    ]
    results = BASELINES[name](stream, Settings(lag=1))
    assert [skeletons.people[0].probability for skeletons in results] == EXPECTED_PROBABILITIES[name]
