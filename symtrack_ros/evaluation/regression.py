"""Compares each clip's metrics with those of a reference `metrics.json`."""

import math
from collections.abc import Iterator
from pathlib import Path

from symtrack_ros.documents import MEGABYTE, attribute_errors, parse_json, read_bytes
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.metrics import OUR_SYSTEM, Metrics, get_metric

FORMAT_VERSION = 1  # of metrics.json
MAX_FILE_SIZE = 200 * MEGABYTE
HIGHER, LOWER = 1, -1  # the direction in which a metric improves
CHECKED_METRICS = {
    **dict.fromkeys(("found", "pck@0.2", "pck@0.1", "occlusion_f1"), HIGHER),
    **dict.fromkeys(("double_counts", "swaps", "id_switches", "extra_person", "never_found"), LOWER),
    **dict.fromkeys(("upper_body/pck@0.1", "upper_body/coverage", "unlabelled/coverage"), HIGHER),
    **dict.fromkeys(("body/coverage", "body/inside_capsules"), HIGHER),
    **dict.fromkeys(("body/error_3d_cm", "body/clearance_error_cm"), LOWER),
    **dict.fromkeys(("hands/found", "hands/shape_right"), HIGHER),
    **dict.fromkeys(("hands/false", "hands/palm_error_cm", "hands/normal_error_deg"), LOWER),
    "upper_body/false_claims": LOWER,
    "upper_body/wrists_within_5_cm": HIGHER,
    **dict.fromkeys(
        ("upper_body/error_3d_cm", "upper_body/confidently_wrong", "unlabelled/dropped_frames"), LOWER
    ),
}

CheckedValues = dict[str, dict[str, float]]  # by clip name and metric path


def select_checked_values(summary: Metrics) -> CheckedValues:
    our_metrics = {name: clip["systems"][OUR_SYSTEM] for name, clip in summary["clips"].items()}
    return {
        clip: {
            path: float(value) for path in CHECKED_METRICS if (value := get_metric(metrics, path)) is not None
        }
        for clip, metrics in our_metrics.items()
    }


def read_reference(path: Path, joint_set: str) -> CheckedValues:
    with attribute_errors(path):
        summary = parse_json(read_bytes(path, MAX_FILE_SIZE))
        try:
            if summary["format"] != FORMAT_VERSION:
                raise InputError(f"format is {summary['format']!r:.50}, expected {FORMAT_VERSION}")
            if summary["joints"] != joint_set:
                raise InputError(f"it was made with --joints {summary['joints']!s:.50}, not {joint_set}")
            reference = select_checked_values(summary)
        except KeyError as error:
            raise InputError(f"not a metrics.json of symtrack evaluate: {error} is missing") from error
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(f"not a metrics.json of symtrack evaluate: {error!s:.200}") from error
        for clip, values in reference.items():
            for metric, value in values.items():
                if not math.isfinite(value):  # it would pass every comparison
                    raise InputError(f"{metric} of {clip} is {value}, expected a finite number")
        return reference


def find_regressions(reference: CheckedValues, current: CheckedValues, tolerance: float) -> Iterator[str]:
    """Describe each metric that is missing, or worse by over `tolerance` percent of its reference value."""
    for clip, reference_values in reference.items():
        if clip not in current:
            yield f"{clip}: no longer evaluated"
            continue
        for path, expected in reference_values.items():
            if (value := current[clip].get(path)) is None:
                yield f"{clip}: {path} was {expected:g} and is no longer measured"
            elif CHECKED_METRICS[path] * (expected - value) > abs(expected) * tolerance / 100:
                yield f"{clip}: {path} went from {expected:g} to {value:g}"
