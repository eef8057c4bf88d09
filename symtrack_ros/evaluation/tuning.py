"""Coordinate ascent over settings. Proposals are cached, unless a searched setting changes them."""

import difflib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings, list_settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.baselines import ProposalSequence, run_tracker
from symtrack_ros.evaluation.body_metrics import compute_body_metrics, count_body_metrics
from symtrack_ros.evaluation.clip_runner import run_pipeline
from symtrack_ros.evaluation.clips import Clip, build_clip_key
from symtrack_ros.evaluation.counts import Counts, compute_f1, compute_ratio
from symtrack_ros.evaluation.ground_truth import read_ground_truth, report_notes
from symtrack_ros.evaluation.matching import JOINT_SETS, LIMBS, find_frame_indices, match_people
from symtrack_ros.evaluation.pose_metrics import count_pose_metrics
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.io.sources import Source

STEP_FACTORS = (2.0, 1.4)  # the multiplicative step of each round
MAX_STEPS = 3  # per setting and round
MIN_IMPROVEMENT = 0.05  # of the objective; a smaller one is treated as noise
SIDE_ERROR_PENALTY = 2.0  # missed joints that a double count or a swap is equivalent to
OCCLUSION_WEIGHT = 10.0  # of the occlusion F1 in the objective
ERROR_WEIGHT = 3.0  # of the bodies' 3D error in cm
MAIN_SETTINGS = {
    "upper_body": (
        *("seen_spread", "guess_spread", "arm_agility", "torso_agility", "template_slip"),
        *("relief_noise", "depth_noise", "stereo_spread", "inflation"),
    ),
    "people": ("detection_threshold", "moving_strength", "keep_strength", "lasting_strength", "hidden_time"),
}
SECTIONS = ("tracker", *MAIN_SETTINGS)

Objective = Callable[[Settings], float]


@dataclass(frozen=True)
class TuningClip:
    source: Source
    labels: Labels
    stamps: Array  # (F,) ns
    proposals: ProposalSequence
    key: object  # of `build_clip_key`

    def __str__(self) -> str:
        return str(self.source.path)


def load_tuning_clip(settings: Settings, clip: Clip) -> TuningClip:
    key, labels = build_clip_key(settings, clip), read_ground_truth(clip, LIMBS)
    if not labels:
        raise InputError(f"{clip.source.path}: there are no labels to tune on")
    report_notes([(labels.path, labels.notes)])
    output, proposals = run_pipeline(clip.source, labels, settings)
    find_frame_indices(labels, output.skeletons.stamps)  # raises if a labelled image is not in the input
    return TuningClip(clip.source, labels, output.skeletons.stamps, proposals, key)


def score_settings(settings: Settings, joint_set: str, keys: Sequence[str], clip: TuningClip) -> Counts:
    """Only the stages that `keys` affect run again. The counts include what those keys can worsen."""
    labels, joints, sections = clip.labels, JOINT_SETS[joint_set], {key.partition(".")[0] for key in keys}
    if sections <= {"tracker"}:
        poses = replace(PoseTable.from_results(run_tracker(clip.proposals, settings)), stamps=clip.stamps)
        return count_pose_metrics(match_people(labels, poses, joints))
    output, _ = run_pipeline(clip.source, labels, settings)
    counts = count_pose_metrics(match_people(labels, output.skeletons, joints))
    if "people" in sections:
        counts["penalized_extra_person"] = counts["extra_person"]
    if "upper_body" in sections and output.bodies:
        counts["body_pck"] = count_pose_metrics(match_people(labels, output.bodies, joints))["pck@0.05"]
        counts += count_body_metrics(match_people(labels, output.bodies))
    return counts


def compute_objective(counts: Counts) -> float:
    """Return PCK@0.1 in percent, penalized for double counts and swaps, plus the weighted occlusion F1.

    Where `score_settings` counted them, extra people are subtracted and the bodies' quality is added.
    """
    hit_count, joint_count = counts["pck@0.1"].sum(axis=1)
    if not joint_count:
        raise InputError("no joint is labelled, so there is nothing to tune on")
    penalty = SIDE_ERROR_PENALTY * (counts["double_counts"] + counts["swaps"])
    objective = 100 * (hit_count - penalty) / joint_count + OCCLUSION_WEIGHT * (
        compute_f1(counts["occlusion"]) or 0
    )
    objective += (compute_ratio(counts["body_pck"], 100) or 0) - (
        compute_ratio(counts["penalized_extra_person"], 100) or 0
    )
    body = compute_body_metrics(counts)
    if body["coverage"]:
        objective += body["coverage"] - ERROR_WEIGHT * body["error_3d_cm"] - abs(body["inside_95"] - 95) / 2
    return float(objective)


def resolve_search_keys(settings: Settings, requested_keys: Sequence[str] = ()) -> list[str]:
    """Validate `requested_keys`, in which a section stands for its main settings. Default: `tracker`."""
    allowed_keys = [
        setting.name
        for setting in list_settings(settings)
        if setting.name.partition(".")[0] in SECTIONS and isinstance(setting.value, float)
    ]
    tracker_keys = [
        key for key in allowed_keys if key.startswith("tracker.") and key.endswith(("_cost", "_weight"))
    ]
    if not settings.proposals.foreground:
        tracker_keys.remove("tracker.foreground_weight")
    main_keys = {"tracker": tracker_keys} | {
        section: [f"{section}.{name}" for name in names] for section, names in MAIN_SETTINGS.items()
    }
    keys = [key for item in requested_keys or ["tracker"] for key in main_keys.get(item, [item])]
    for key in keys:
        if key not in allowed_keys:
            similar = "".join(
                f", such as {name}" for name in difflib.get_close_matches(key[:80], allowed_keys, 1)
            )
            raise InputError(
                f"{key!r:.80} cannot be searched; expected {', '.join(SECTIONS)}, "
                f"or a real-valued setting of theirs{similar}"
            )
    return list(dict.fromkeys(keys))


def search_settings(initial: Settings, keys: Sequence[str], objective: Objective) -> Iterator[Settings]:
    """Maximize `objective`, yielding the best settings so far after each key of each round."""
    objective, best = cache(objective), initial
    insensitive_keys: set[str] = set()  # a coarse step had no effect, so finer steps are skipped
    for factor, key in itertools.product(STEP_FACTORS, keys):
        if key not in insensitive_keys:
            scores = {step: objective(_scale_setting(best, key, step)) for step in (factor, 1 / factor)}
            if all(abs(score - objective(best)) < MIN_IMPROVEMENT for score in scores.values()):
                insensitive_keys.add(key)
            best = _search_line(best, key, max(scores, key=scores.__getitem__), objective)
        yield best


def _search_line(settings: Settings, key: str, factor: float, objective: Objective) -> Settings:
    for _ in range(MAX_STEPS):
        candidate = _scale_setting(settings, key, factor)
        if objective(candidate) < objective(settings) + MIN_IMPROVEMENT:
            break
        settings = candidate
    return settings


def _scale_setting(settings: Settings, key: str, factor: float) -> Settings:
    """Clamp the result to the setting's range. A value of 0 increases to 1% of its upper limit."""
    setting: Any = next(setting for setting in list_settings(settings) if setting.name == key)
    value = setting.value * factor or (setting.high / 100 if factor > 1 else 0)
    return override_settings(settings, {key: min(max(float(f"{value:.3g}"), setting.low), setting.high)})
