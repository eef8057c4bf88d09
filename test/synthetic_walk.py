"""A synthetic skeleton that walks in profile, and its candidates as a detector would give them."""

import numpy as np

from symtrack_ros.appearance.registry import load_springs
from symtrack_ros.config import Settings
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.proposals.selection import select_candidates
from symtrack_ros.results import EMPTY_SCORE, Candidates, Proposals
from symtrack_ros.skeleton import BODY14, JOINTS
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.tree_model.candidate_pool import CandidatePool

BODY_SIZE = 300.0  # px
JOINT_INDEX = {name: index for index, name in enumerate(JOINTS)}


def compute_pose(time, size=BODY_SIZE):
    """(14, 2) px at `time` s. The legs cross every 0.5 s, first at 0.25 s."""
    swing = np.cos(2 * np.pi * time)
    xy = np.zeros((14, 2))
    xy[1] = 0, 0.13
    for side, sign in enumerate((1, -1)):
        xy[2 + side] = xy[1] + (0.06 * sign, 0)
        xy[4 + side] = xy[2 + side] + _compute_bone(sign * 0.3, 0.15)
        xy[6 + side] = xy[4 + side] + _compute_bone(sign * (0.6 + 0.3 * swing), 0.13)
        xy[8 + side] = xy[2 + side] + (-0.03 * sign, 0.31)
        xy[10 + side] = xy[8 + side] + _compute_bone(sign * (0.45 * swing - 0.13), 0.22)
        xy[12 + side] = xy[10 + side] + _compute_bone(sign * 0.45 * swing, 0.22)
    return (xy + np.array([0.6 + 0.2 * time, 0.2])) * size


def _compute_bone(angle, length):
    """The (2,) vector at `angle` rad from straight down."""
    return length * np.array([np.sin(angle), np.cos(angle)])


def build_candidates(xy, stamp, own_score=-0.1, twin_score=-6.0, size=BODY_SIZE):
    """Each joint's map has `own_score` at the joint and `twin_score` at its twin: scalars or (14,) arrays."""
    settings, parts = Settings(), np.arange(14)
    own_score, twin_score = np.broadcast_to(own_score, 14), np.broadcast_to(twin_score, 14)
    locations = np.stack([xy[np.minimum(parts, BODY14.twins)], xy[np.maximum(parts, BODY14.twins)]], axis=1)
    is_own_slot = (parts % 2 * (parts > 1))[:, None] == np.arange(2)
    scores = np.where(is_own_slot, own_score[:, None], twin_score[:, None])
    appearance = np.stack(
        [scores, np.where(parts[:, None] > 1, scores[BODY14.twins] - 0.5, EMPTY_SCORE)], axis=2
    )
    pool = CandidatePool(locations, appearance, np.full((14, 2), 0.95), np.zeros((14, 2)))
    selected, subtree, marginal = select_candidates(pool, size, load_springs(settings), settings.proposals)
    foreground = np.full_like(marginal, 0.5)
    return Candidates(
        1, stamp, size, subtree=subtree, marginal=marginal, foreground=foreground, **vars(selected)
    )


def to_stamp(time):
    return round(time * NANOSECONDS)


def build_proposals(*people, stamp=None, amendments=()):
    return Proposals(people[0].stamp if stamp is None else stamp, 2000, 2000, "body14", people, amendments)


def run_tracker(frames, settings=None):
    stage = TrackerStage(settings or Settings())
    return [skeletons for proposals in frames for skeletons in stage.update(proposals)] + stage.flush()
