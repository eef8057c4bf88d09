"""Formats metrics as tables, for the report, the terminal and Markdown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from symtrack_ros.evaluation.metrics import NEVER, Metrics, get_metric
from symtrack_ros.evaluation.pose_metrics import PARTS
from symtrack_ros.evaluation.recall_metrics import RECALL_BINS
from symtrack_ros.evaluation.regression import HIGHER, LOWER


class Column(NamedTuple):
    path: str  # of the metric, as `get_metric` takes it
    heading: str
    decimals: int
    direction: int = 0  # HIGHER or LOWER is better; 0 if the column is not ranked


_FOUND = Column("found", "found %", 1, HIGHER)
_PCK = {
    threshold: Column(f"pck@{threshold}", f"PCK@{threshold}", 1, HIGHER) for threshold in (0.2, 0.1, 0.05)
}
_SIDE_ERRORS = [Column("double_counts", "double counts", 0, LOWER), Column("swaps", "swaps", 0, LOWER)]
MAIN_COLUMNS = [
    _FOUND,
    *_PCK.values(),
    *_SIDE_ERRORS,
    Column("id_switches", "id switches", 0, LOWER),
    Column("occlusion_f1", "occlusion F1", 2, HIGHER),
]
DETAIL_COLUMNS = [
    Column("occlusion_precision", "occlusion precision", 2, HIGHER),
    Column("occlusion_recall", "occlusion recall", 2, HIGHER),
    Column("jitter", "jitter %", 2, LOWER),
    Column("least_found", "least found person %", 0, HIGHER),
    Column("extra_person", "extra person %", 1, LOWER),
]
_WORST_DETECTION = Column("first_detection_worst_s", "worst s", 2, LOWER)
_LOST_TRACKS = Column("lost_tracks", "lost tracks", 0)  # unranked: a person who stays lost counts once
CONTINUITY_COLUMNS = [
    Column("appearances", "appearances", 0),
    Column("never_found", "never found", 0, LOWER),
    Column("first_detection_median_s", "median s", 2, LOWER),
    _WORST_DETECTION,
    Column("first_detection_worst_found_s", "worst found s", 2),
    _LOST_TRACKS,
    Column("longest_gap_s", "longest gap s", 2),
    Column("label_interval_s", "label interval s", 2),
]
CLIP_CONTINUITY_COLUMNS = [_WORST_DETECTION._replace(heading="worst first detection s"), _LOST_TRACKS]
SHARED_COLUMNS = [Column("shared/labelled_people", "frames", 0)] + [
    Column(f"{section}/{column.path}", f"{column.heading}, {owner}", column.decimals)
    for column in (_PCK[0.1], *_SIDE_ERRORS)
    for section, owner in (("shared_ours", "ours"), ("shared", "theirs"))
]
UPPER_BODY_COLUMNS = [
    column._replace(path=f"upper_body/{column.path}")
    for column in (
        _FOUND,
        _PCK[0.1],
        *_SIDE_ERRORS,
        Column("error_2d_px", "2D error px", 1, LOWER),
        Column("error_3d_cm", "3D error cm", 1, LOWER),
        Column("median_error_3d_cm", "median cm", 1, LOWER),
        Column("velocity_error_cm_s", "velocity error cm/s", 1, LOWER),
        Column("coverage", "coverage %", 1, HIGHER),
        Column("inside_95", "inside 95% ellipsoid %", 1),
        Column("confidently_wrong", "confidently wrong %", 2, LOWER),
        Column("false_claims", "false claims %", 2, LOWER),
        Column("wrists_within_5_cm", "wrists within 5 cm %", 1, HIGHER),
        Column("head_occlusion_f1", "head occlusion F1", 2, HIGHER),
    )
]
BODY_COLUMNS = [
    Column("body/error_3d_cm", "error cm", 1, LOWER),
    Column("body/relative_error_3d_cm", "relative cm", 1, LOWER),
    Column("body/coverage", "coverage %", 1, HIGHER),
    Column("body/inside_95", "in 95% ellipsoid %", 1),
    Column("body/inside_capsules", "in capsules %", 1, HIGHER),
    Column("body/clearance_error_cm", "clearance error cm", 1, LOWER),
    Column("body/clearance_overstated", "overstated %", 1, LOWER),
]
HAND_COLUMNS = [
    Column("hands/found", "found %", 1, HIGHER),
    Column("hands/false", "false %", 1, LOWER),
    Column("hands/with_3d", "with 3D %", 1, HIGHER),
    Column("hands/palm_error_cm", "palm cm", 2, LOWER),
    Column("hands/fingertip_error_cm", "fingertips cm", 1, LOWER),
    Column("hands/inside_95", "in 95% ellipsoid %", 1),
    Column("hands/normal_error_deg", "normal °", 1, LOWER),
    Column("hands/shape_right", "shape right %", 1, HIGHER),
    Column("hands/pointing_found", "rays %", 1, HIGHER),
    Column("hands/pointing_error_deg", "ray °", 1, LOWER),
]
CLIP_BODY_COLUMNS = [
    BODY_COLUMNS[0]._replace(heading="body error cm"),
    HAND_COLUMNS[0]._replace(heading="hands found %"),
]
TABLES_3D = {
    "Bodies in 3D": BODY_COLUMNS,
    "Upper bodies in 3D": UPPER_BODY_COLUMNS[5:-1],
    "Hands": HAND_COLUMNS,
}
UNLABELED_COLUMNS = [
    Column("unlabelled/frames", "frames", 0),
    Column("unlabelled/dropped_frames", "dropped", 0),
    Column("unlabelled/people", "ids", 0),
    Column("unlabelled/coverage", "somebody tracked %", 1),
    Column("unlabelled/coverage_3d", "in 3D %", 1),
    Column("unlabelled/time_occluded", "time occluded %", 1),
    Column("unlabelled/bone_length_change", "bone change %", 1),
    Column("unlabelled/bone_length_spread_3d", "bone spread in 3D %", 1),
    Column("unlabelled/latency_ms", "latency ms", 0),
    Column("unlabelled/latency_p95_ms", "p95 ms", 0),
]
UNLABELED_CONTINUITY_COLUMNS = [
    Column("unlabelled/vanishings", "vanishings", 0),
    Column("unlabelled/full_occlusions", "full occlusions", 0),
    Column("unlabelled/longest_full_occlusion_s", "longest s", 2),
]


def build_part_columns(metric: str) -> list[Column]:
    """`metric` is pcp, pcp_best, kle or kle_best."""
    decimals, direction = (1, HIGHER) if metric.startswith("pcp") else (2, LOWER)
    headings = {f"{metric}_per_part/{part}": part.replace("_", " ") for part in PARTS} | {metric: "all"}
    return [Column(path, heading, decimals, direction) for path, heading in headings.items()]


def _build_recall_columns(metric: str) -> list[Column]:
    """For each bin of `metric`, a key of RECALL_BINS: the share found, and the count of labelled poses."""
    return [
        column
        for name in RECALL_BINS[metric]
        for column in (
            Column(f"{metric}/{name}/found", name.replace("_", " "), 1, HIGHER),
            Column(f"{metric}/{name}/labelled_people", "poses", 0),
        )
    ]


DETECTION_TABLES = {
    "Time to first detection, and lost tracks": CONTINUITY_COLUMNS,
    "Found %, by size relative to the image's height": _build_recall_columns("recall_by_size"),
    "Found %, by posture": _build_recall_columns("recall_by_posture"),
}
UNLABELED_DETECTION_TABLES = {"Lost tracks, without labels": UNLABELED_CONTINUITY_COLUMNS}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: dict[str, list[tuple[str, bool]]]  # each cell's text, and whether it is the best of its column

    def to_markdown(self, row_heading: str = "") -> str:
        """Columns are padded, so that the table is also readable in a terminal."""
        rows = [[name, *(text for text, _ in cells)] for name, cells in self.rows.items()]
        alignment = ["left"] + ["right"] * len(self.headings)
        headings = [row_heading, *self.headings]
        return tabulate(rows, headings, "pipe", disable_numparse=True, colalign=alignment)


def build_table(rows: Mapping[str, Metrics], columns: list[Column], mark_best: bool = True) -> Table:
    """Rows and columns without any value are omitted."""
    rows = {
        name: metrics
        for name, metrics in rows.items()
        if any(get_metric(metrics, column.path) is not None for column in columns)
    }
    table = Table([], {name: [] for name in rows})
    for path, heading, decimals, direction in columns:
        values = {name: get_metric(metrics, path) for name, metrics in rows.items()}
        scores = {
            name: direction * (math.inf if value == NEVER else round(value, decimals))
            for name, value in values.items()
            if value is not None
        }
        if scores:
            table.headings.append(heading)
            best = max(scores.values()) if mark_best and len(set(scores.values())) > 1 else None
            for name, value in values.items():
                text = value if value in (None, NEVER) else f"{value:.{decimals}f}"
                cell = ("", False) if value is None else (text, scores[name] == best)
                table.rows[name].append(cell)
    return table


def format_overview(systems: Mapping[str, Metrics], has_labels: bool) -> str:
    """Return the tables for the terminal: the main one, then those about 3D and detection, with titles."""
    sections = [build_table(systems, MAIN_COLUMNS if has_labels else UNLABELED_COLUMNS).to_markdown()]
    for title, columns in TABLES_3D.items():
        with_3d = {name: row for name, row in systems.items() if get_metric(row, columns[0].path) is not None}
        sections += [f"{title}:", build_table(with_3d, columns).to_markdown()] if with_3d else []
    for title, columns in (DETECTION_TABLES if has_labels else UNLABELED_DETECTION_TABLES).items():
        if (table := build_table(systems, columns)).rows:
            sections += [f"{title}:", table.to_markdown()]
    return "\n\n".join(sections)
