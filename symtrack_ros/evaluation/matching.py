"""Matches labelled people to reported people, frame by frame."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.skeleton import BODY14

LIMBS = np.arange(2, 14)  # shoulders to ankles
ARMS = np.arange(2, 8)
JOINT_SETS = {"limbs": LIMBS, "arms": ARMS}
FOUND_THRESHOLD = 0.15  # label sizes: a person with a smaller median error is found
MAX_ASSIGNMENT_ERROR = 1e3  # label sizes; stands for an undefined error
TIE_BREAK_WEIGHT = 1e-9  # of the untruncated error, so that a person who is not found gets the nearest left
STAMP_TOLERANCE = 1000  # ns: the precision of a stamp stored as seconds in a double


@dataclass(frozen=True)
class Match:
    """N labelled people, sorted by track and then by frame, each with the matched reported person."""

    labels: Labels
    poses: PoseTable
    joints: Array  # indices of the scored joints
    image_frames: Array  # frame index of each of `labels.images`
    label_row: Array  # (N,) row of `labels`
    row: Array  # (N,) row of `poses`; -1, the sentinel row, if unmatched
    found: Array  # (N,) bool

    def select_rows(self, mask: Array) -> "Match":
        return replace(self, label_row=self.label_row[mask], row=self.row[mask], found=self.found[mask])

    @cached_property
    def frame(self) -> Array:
        """(N,) frame index."""
        return self.image_frames[self.labels.image_index[self.label_row]]

    @cached_property
    def label_track(self) -> Array:
        """(N,) index of the labelled track."""
        return self.labels.track_id[self.label_row]

    @cached_property
    def label_size(self) -> Array:
        """(N, 1) px."""
        return self.labels.size[self.label_row, None]

    @cached_property
    def label_xy(self) -> Array:
        """(N, 14, 2) px."""
        return self.labels.xy[self.label_row]

    @cached_property
    def reported_xy(self) -> Array:
        """(N, 14, 2) px."""
        return self.poses.xy[self.row]

    @cached_property
    def scored(self) -> Array:
        """(N, 14) mask of the joints that are labelled and in `joints`."""
        return np.isfinite(self.label_xy[..., 0]) & np.isin(np.arange(14), self.joints)

    @cached_property
    def error(self) -> Array:
        """(N, 14) in label sizes; NaN if the joint is unlabelled or not reported."""
        return compute_distance(self.reported_xy, self.label_xy) / self.label_size

    @cached_property
    def crossed_error(self) -> Array:
        """(N, 14) `error` with the reported left and right exchanged."""
        return compute_distance(self.reported_xy[:, BODY14.twins], self.label_xy) / self.label_size

    @cached_property
    def is_consecutive_triple(self) -> Array:
        """(N - 2,) whether rows i to i + 2 are one person, found in three consecutive frames."""
        is_next_frame = (np.diff(self.label_track) == 0) & (np.diff(self.frame) == 1)
        is_consecutive = is_next_frame & self.found[1:] & self.found[:-1]
        return is_consecutive[1:] & is_consecutive[:-1]


def compute_distance(first: Array, second: Array) -> Array:
    return np.sqrt(np.square(first - second).sum(axis=-1))


def match_people(labels: Labels, poses: PoseTable, joints: Array = LIMBS) -> Match:
    """Match labelled to reported people one-to-one in each frame, by the median error over `joints`.

    The assignment minimizes the total error in label sizes, with each error truncated at FOUND_THRESHOLD.
    Maximizing the number of found people instead would exchange two overlapping people to gain one.
    """
    image_frames = find_frame_indices(labels, poses.stamps)
    label_row = np.lexsort((image_frames[labels.image_index], labels.track_id))
    label_row = label_row[np.isfinite(labels.xy[label_row][:, joints, 0]).any(axis=1)]
    frame, label_xy = image_frames[labels.image_index[label_row]], labels.xy[label_row][:, joints]
    label_size = labels.size[label_row, None]
    start, stop = np.searchsorted(poses.frame, [frame, frame + 1])
    # Column k is the frame's k-th reported person, or the sentinel row if the frame has fewer.
    offsets = np.arange((stop - start).max(initial=1))
    pose_rows = np.where(start[:, None] + offsets < stop[:, None], start[:, None] + offsets, -1)
    errors = np.stack([_compute_median_error(poses.xy[rows], label_xy, joints) for rows in pose_rows.T], 1)
    errors[np.isnan(errors)] = np.inf
    is_found = errors < FOUND_THRESHOLD * label_size
    nearest = np.arange(len(label_row)), errors.argmin(axis=1)
    row, found = pose_rows[nearest], is_found[nearest]
    for group in _group_conflicting_frames(frame, row):
        pairs = np.ix_(group, offsets[pose_rows[group[0]] >= 0])
        label_index, column = _solve_assignment(errors[pairs] / label_size[group])
        assigned = group[label_index]
        row[group], found[group] = -1, False
        row[assigned], found[assigned] = pose_rows[assigned, column], is_found[assigned, column]
    return Match(labels, poses, joints, image_frames, label_row, row, found)


def _group_conflicting_frames(frame: Array, nearest_row: Array) -> list[Array]:
    """Return the label indices of each frame in which two labels have the same nearest reported person.

    In every other frame, the nearest people are the optimal assignment already.
    """
    _, inverse, label_counts = np.unique(nearest_row, return_inverse=True, return_counts=True)
    indices = np.flatnonzero(np.isin(frame, frame[(nearest_row >= 0) & (label_counts[inverse] > 1)]))
    indices = indices[np.argsort(frame[indices], kind="stable")]
    return np.split(indices, 1 + np.flatnonzero(np.diff(frame[indices]))) if len(indices) else []


def _solve_assignment(errors: Array) -> tuple[Array, Array]:
    """Return the assigned rows and columns of (labelled, reported) `errors`, which are in label sizes."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most clips have no conflict

    tie_break = TIE_BREAK_WEIGHT * np.minimum(errors, MAX_ASSIGNMENT_ERROR)
    return linear_sum_assignment(np.minimum(errors, FOUND_THRESHOLD) + tie_break)


def _compute_median_error(reported_xy: Array, label_xy: Array, joints: Array) -> Array:
    """Return (N,) px over the labelled joints, each taking the nearer of the reported joint and its twin.

    `reported_xy` is (N, 14, 2) and `label_xy` (N, len(joints), 2). A joint that is not reported ranks as the
    largest error, so the median is NaN if at least half of them are missing.
    """
    errors = np.fmin(
        *(compute_distance(reported_xy[:, side], label_xy) for side in (joints, BODY14.twins[joints]))
    )
    joint_count = np.isfinite(label_xy[..., 0]).sum(axis=1)
    middle = np.stack([(joint_count - 1) // 2, joint_count // 2], axis=1)
    return np.take_along_axis(np.sort(errors, axis=1), middle, axis=1).mean(axis=1)  # NaN sorts last


def select_shared_frames(first: Match, second: Match) -> tuple[Match, Match]:
    """Restrict two systems' matches of the same labels and joints to the rows that both found."""
    found_by_both = first.found & second.found
    return first.select_rows(found_by_both), second.select_rows(found_by_both)


def find_frame_indices(labels: Labels, stamps: Array) -> Array:
    """Return the index in `stamps` of each of `labels.images`. Raises InputError if one has no frame."""
    order = np.argsort(stamps, kind="stable")
    sorted_stamps, frames = stamps[order], []
    for image in labels.images:
        if image.stamp is not None:
            index = np.searchsorted(sorted_stamps, image.stamp - STAMP_TOLERANCE)
            if index == len(stamps) or sorted_stamps[index] > image.stamp + STAMP_TOLERANCE:
                raise InputError(f"{labels.path}: no frame of the input has the stamp of {image.name}")
            frames.append(order[index])
        elif image.frame is None:
            raise InputError(f"{labels.path}: image {image.name!r} has no frame index; give it a frame_id")
        elif not 0 <= image.frame < len(stamps):
            raise InputError(
                f"{labels.path}: frame {image.frame} is labelled, but there are {len(stamps)} input frames"
            )
        else:
            frames.append(image.frame)
    return np.array(frames, int)
