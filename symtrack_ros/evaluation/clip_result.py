"""Evaluates one clip: obtains each system's output, matches it to the labels and counts the metrics."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from symtrack_ros.caching.fingerprints import describe_files
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.body_metrics import count_body_metrics
from symtrack_ros.evaluation.body_views import BodyCase, find_body_cases
from symtrack_ros.evaluation.clips import Clip, build_clip_key, read_image_size, read_validated_frames
from symtrack_ros.evaluation.continuity_metrics import count_continuity_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.failure_cases import FailureCase, find_failure_cases
from symtrack_ros.evaluation.ground_truth import read_ground_truth
from symtrack_ros.evaluation.hand_metrics import count_hand_metrics
from symtrack_ros.evaluation.matching import ARMS, JOINT_SETS, Match, match_people, select_shared_frames
from symtrack_ros.evaluation.metrics import OUR_SYSTEM
from symtrack_ros.evaluation.pose_metrics import count_pose_metrics
from symtrack_ros.evaluation.pose_table import SystemOutput
from symtrack_ros.evaluation.recall_metrics import count_recall_metrics
from symtrack_ros.evaluation.stored_results import find_results, inspect_content, read_output
from symtrack_ros.evaluation.timelines import Timeline, draw_timelines
from symtrack_ros.evaluation.unlabeled_metrics import count_unlabeled_metrics
from symtrack_ros.evaluation.upper_body_metrics import count_upper_body_metrics
from symtrack_ros.io.labels.coco import Labels

SectionCounts = dict[str, Counts]
"""`skeletons`, `upper_body`, `body`, `hands`, `unlabelled`; others add `shared`, `shared_ours`."""


@dataclass(frozen=True)
class EvaluationOptions:
    settings: Settings
    joint_set: str = "limbs"  # a key of JOINT_SETS
    with_baselines: bool = True
    records_path: Path | None = None  # results to score instead of running the pipeline
    rerun: bool = False  # run the pipeline even on a bag that contains results
    other_systems: dict[str, Path] = field(default_factory=dict)  # their results, by name
    with_progress: bool = False  # show a progress bar over the frames


@dataclass(frozen=True)
class ClipResult:
    clip: Clip
    records_path: Path | None  # our stored results; None if the pipeline ran
    systems: dict[str, SectionCounts]
    timelines: list[Timeline]
    failure_cases: list[FailureCase]
    label_notes: tuple[str, ...]
    body_cases: list[BodyCase]


def build_result_key(options: EvaluationOptions, clip: Clip) -> object:
    """Return all that `evaluate_clip` depends on."""
    paths = []
    for path in filter(None, (options.records_path, *options.other_systems.values())):
        with suppress(InputError):  # `evaluate_clip` raises it
            paths.append(find_results(path, clip.name))
    return options, build_clip_key(options.settings, clip), describe_files(paths)


def evaluate_clip(options: EvaluationOptions, clip: Clip) -> ClipResult:
    joints = JOINT_SETS[options.joint_set]
    labels = read_ground_truth(clip, joints)
    has_images, has_results = inspect_content(clip.source.path)
    records_path = clip.source.path if has_results and not options.rerun else None
    if options.records_path:
        records_path = find_results(options.records_path, clip.name)
    if records_path:
        stamps = [frame.stamp for frame in read_validated_frames(clip.source, labels)] if has_images else None
        outputs = {OUR_SYSTEM: read_output(records_path, stamps, labels)}
    elif has_images:
        outputs = _compute_outputs(options, clip, labels)
    else:
        raise InputError(f"{clip.source.path}: there are no images to run the pipeline on")
    our_skeletons = outputs[OUR_SYSTEM].skeletons
    for name, path in options.other_systems.items():
        if name in outputs:
            raise InputError(f"--compare: the name {name!r} is taken; avoid {', '.join(outputs)}")
        outputs[name] = read_output(find_results(path, clip.name), our_skeletons.stamps.tolist(), labels)
    matches = {name: match_people(labels, out.skeletons, joints) for name, out in outputs.items() if labels}
    our_match = matches.get(OUR_SYSTEM)
    if (
        our_match
        and len(our_match.labels.track_id)
        and not (len(our_match.label_row) or our_match.labels.hands)
    ):
        raise InputError(
            f"{our_match.labels.path}: no joint of the {options.joint_set} is labelled, so nothing is scored"
        )
    systems = {name: _count_sections(out, matches.get(name), our_match) for name, out in outputs.items()}
    lacks_image_size = labels and not all(image.size for image in labels.images)
    input_size = read_image_size(clip.source) if lacks_image_size and has_images else None
    for name, match in matches.items():
        systems[name]["skeletons"] += count_recall_metrics(match, options.settings.rotate, input_size)
    failure_cases = find_failure_cases(our_match) if our_match and has_images else []
    timelines = draw_timelines(our_skeletons, our_match)
    body_cases = []
    for name, output in outputs.items():
        if labels and output.bodies and np.isfinite(labels.xyz).any():
            body_match = match_people(labels, output.bodies)
            systems[name]["body"] = count_body_metrics(body_match)
            body_cases += find_body_cases(body_match) if name == OUR_SYSTEM else []
        if labels and labels.hands and output.hands:
            systems[name]["hands"] = count_hand_metrics(labels, output.hands, our_skeletons.stamps)
    notes = labels.notes if labels else ()
    return ClipResult(clip, records_path, systems, timelines, failure_cases, notes, body_cases)


def _compute_outputs(
    options: EvaluationOptions, clip: Clip, labels: Labels | None
) -> dict[str, SystemOutput]:
    # Imported here, so that scoring stored results does not load the stages.
    from symtrack_ros.evaluation.clip_runner import run_baselines, run_pipeline

    output, proposals = run_pipeline(clip.source, labels, options.settings, options.with_progress)
    outputs = {OUR_SYSTEM: output}
    if labels and options.with_baselines:
        outputs |= run_baselines(output, proposals, options.settings)
    return outputs


def _count_sections(output: SystemOutput, match: Match | None, our_match: Match | None) -> SectionCounts:
    sections = {"unlabelled": count_unlabeled_metrics(output)}
    if not (match and our_match):
        return sections
    sections["skeletons"] = count_pose_metrics(match) + count_continuity_metrics(match)
    if match is not our_match:
        shared_matches = select_shared_frames(match, our_match)
        sections["shared"], sections["shared_ours"] = map(count_pose_metrics, shared_matches)
    if len(output.upper_bodies.stamps):
        sections["upper_body"] = count_upper_body_metrics(
            match_people(match.labels, output.upper_bodies, ARMS)
        )
    return sections
