"""Selects the labels that may be scored, and tells the user what is not scored."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.clips import Clip
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.io.labels.corrections import select_corrected
from symtrack_ros.skeleton import JOINTS


def read_ground_truth(clip: Clip, joints: Array) -> Labels | None:
    """Return the labels without our own predictions, and with a note if one of `joints` is absent."""
    if not (labels := clip.read_labels()):
        return None
    labels = select_corrected(labels)
    absent_joints = [JOINTS[joint] for joint in joints if np.isnan(labels.xy[:, joint]).all()]
    if not (absent_joints and len(labels.xy)):
        return labels
    note = f"these joints are never labelled, so not scored: {', '.join(absent_joints)}"
    return replace(labels, notes=(*labels.notes, note))


def report_notes(notes_by_file: Iterable[tuple[Path | None, tuple[str, ...]]]) -> list[str]:
    """Log and return one line for each distinct note, which names the first label file that has it."""
    paths_by_note = defaultdict(list)
    for path, notes in notes_by_file:
        for note in notes:
            paths_by_note[note].append(path)
    lines = []
    for note, (path, *other_paths) in paths_by_note.items():
        lines.append(f"{path} and {len(other_paths)} more: {note}" if other_paths else f"{path}: {note}")
        logging.warning("%s", lines[-1])
    return lines
