"""The tracker and its baselines, as functions from a clip's proposals to its skeletons.

Each takes one `Proposals` per input frame (None for a dropped frame) and returns one `Skeletons` per frame.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symtrack_ros.appearance.registry import load_springs
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings, override_settings
from symtrack_ros.evaluation.n_best import solve_chain_crf
from symtrack_ros.results import Candidates, Person, Proposals, Skeletons
from symtrack_ros.skeleton import JointState
from symtrack_ros.streams.stamp_validator import MAX_STAMP_GAP
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.tree_model.max_marginals import find_best_pose
from symtrack_ros.tree_model.springs import Springs

MAX_WINDOW_FRAMES = 1000  # `whole_clip` solves a longer clip in chunks, each continuing from the previous one

ProposalSequence = Sequence[Proposals | None]
PoseSelector = Callable[[Sequence[Candidates], Springs], list[Array]]  # one person's (P,) slots per frame


def run_tracker(stream: ProposalSequence, settings: Settings, flush_interval: int = 0) -> list[Skeletons]:
    """Run the tracker as the pipeline does, flushing it every `flush_interval` frames unless that is 0."""
    tracker, results = TrackerStage(settings), []
    for segment in _split_at_stamp_jumps(stream):
        for frame_count, proposals in enumerate(segment, 1):
            results += tracker.update(proposals)
            if frame_count == len(segment) or (flush_interval and frame_count % flush_interval == 0):
                results += tracker.flush()
        tracker.reset()
    return _pad_dropped_frames(stream, results)


def run_best_per_frame(stream: ProposalSequence, settings: Settings) -> list[Skeletons]:
    return _run_selector(stream, settings, _select_best_poses)


def run_n_best_crf(stream: ProposalSequence, settings: Settings) -> list[Skeletons]:
    return _run_selector(stream, settings, solve_chain_crf)


def run_without_exclusion(stream: ProposalSequence, settings: Settings) -> list[Skeletons]:
    return run_tracker(stream, override_settings(settings, {"tracker.exclusion": False}))


def run_whole_clip(stream: ProposalSequence, settings: Settings) -> list[Skeletons]:
    return run_tracker(stream, settings.model_copy(update={"lag": MAX_WINDOW_FRAMES}), MAX_WINDOW_FRAMES)


BASELINES = {
    "best_per_frame": run_best_per_frame,
    "n_best_crf": run_n_best_crf,
    "no_exclusion": run_without_exclusion,
    "whole_clip": run_whole_clip,
}


def _split_at_stamp_jumps(stream: ProposalSequence) -> Iterator[list[Proposals]]:
    """Yield the segments in which each stamp exceeds the previous one by at most MAX_STAMP_GAP."""
    segment: list[Proposals] = []
    for proposals in filter(None, stream):
        if segment and not 0 < proposals.stamp - segment[-1].stamp <= MAX_STAMP_GAP:
            yield segment
            segment = []
        segment.append(proposals)
    yield segment


def _pad_dropped_frames(stream: ProposalSequence, results: list[Skeletons]) -> list[Skeletons]:
    remaining = iter(results)
    return [next(remaining) if proposals else Skeletons(-1) for proposals in stream]


def _select_best_poses(frames: Sequence[Candidates], springs: Springs) -> list[Array]:
    return [find_best_pose(candidates, springs) for candidates in frames]


def _run_selector(stream: ProposalSequence, settings: Settings, select: PoseSelector) -> list[Skeletons]:
    """Apply `select` to each person's frames that have candidates."""
    springs, results = load_springs(settings), []
    for segment in _split_at_stamp_jumps(stream):
        tracks: dict[int, dict[int, Candidates]] = defaultdict(dict)  # by id and stamp
        for proposals in segment:
            for candidates in proposals.people + proposals.amendments:
                tracks[candidates.id][candidates.stamp] = candidates
        poses: dict[int, list[tuple[Candidates, Array]]] = defaultdict(list)  # by stamp
        for track in tracks.values():
            frames = [track[stamp] for stamp in sorted(track) if track[stamp].used.any()]
            for candidates, slots in zip(frames, select(frames, springs) if frames else (), strict=True):
                poses[candidates.stamp].append((candidates, slots))
        for proposals in segment:
            people = (_build_person(*pose, proposals, springs, settings) for pose in poses[proposals.stamp])
            results.append(Skeletons(proposals.stamp, tuple(people), proposals.status, proposals.frame_id))
    return _pad_dropped_frames(stream, results)


def _build_person(
    candidates: Candidates, slots: Array, proposals: Proposals, springs: Springs, settings: Settings
) -> Person:
    """These baselines have no occlusion state, so the appearance model's visibility alone flags a joint."""
    joints = springs.skeleton.joints
    xy, visibility = candidates.xy[joints, slots[joints]], candidates.visibility[joints, slots[joints]]
    state = np.where(visibility >= settings.tracker.visible_above, JointState.VISIBLE, JointState.OCCLUDED)
    is_outside = (xy < -0.5) | (xy > (proposals.width - 0.5, proposals.height - 0.5))
    state[is_outside.any(axis=1)] = JointState.OUTSIDE
    zeros = np.zeros(len(joints), np.uint8)
    return Person(
        candidates.id, xy, state, np.full(len(joints), np.nan), zeros, zeros, candidates.probability
    )
