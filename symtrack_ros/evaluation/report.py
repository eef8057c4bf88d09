"""Writes `metrics.json` and `report.html`, a self-contained page without scripts."""

import itertools
import json
import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2

from symtrack_ros.config import Settings, list_settings
from symtrack_ros.evaluation import tables
from symtrack_ros.evaluation.body_views import BodyCase, draw_body_case
from symtrack_ros.evaluation.clip_result import ClipResult
from symtrack_ros.evaluation.failure_cases import FailureCase, draw_failure_cases
from symtrack_ros.evaluation.metrics import OUR_SYSTEM, Metrics, get_metric
from symtrack_ros.evaluation.timelines import LEGEND
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.skeleton import JOINTS

FILE_NAMES = ("metrics.json", "report.html")
MAX_FOUND_IMAGES = 12  # failure cases shown of found people
MAX_MISSED_IMAGES = 4  # and of people not found
MAX_BODY_IMAGES = 6


class _FailureImage(NamedTuple):
    clip_name: str
    case: FailureCase
    jpeg: bytes


@dataclass(frozen=True)
class _JointPlot:
    rows: dict[str, list[tuple[int, str, float]]]  # by joint: each system's index, name and value
    ticks: range


class ReportWriter:
    """Stages both files at once, so that a refusal comes before the evaluation."""

    def __init__(self, output_directory: Path, transaction: OutputTransaction) -> None:
        self._metrics_path, self._report_path = (
            transaction.stage_output(output_directory / name).temporary_path for name in FILE_NAMES
        )

    def write(self, summary: Metrics, results: Sequence[ClipResult], regressions: Sequence[str] = ()) -> None:
        self._metrics_path.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n")
        self._report_path.write_text(_render_html(summary, results, regressions), "utf-8", "replace")


def _render_html(summary: Metrics, results: Sequence[ClipResult], regressions: Sequence[str]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    clips = {name: clip["systems"][OUR_SYSTEM] for name, clip in summary["clips"].items()}
    worst_first = sorted(clips, key=lambda name: 100 if (pck := clips[name].get("pck@0.1")) is None else pck)
    settings = list_settings(Settings.model_validate(summary["settings"] or {}))
    return template.render(
        summary=summary,
        systems=summary["systems"],
        our_metrics=summary["systems"][OUR_SYSTEM],
        clips={name: clips[name] for name in worst_first},
        timelines={result.clip.name: result.timelines for result in results},
        failure_images=_draw_failure_images(results),
        body_images=_draw_body_images(results),
        changed_settings=[
            setting
            for setting, default in zip(settings, list_settings(Settings()), strict=True)
            if setting != default
        ],
        build_joint_plot=_build_joint_plot,
        regressions=regressions,
        legend=LEGEND,
        tables=tables,
    )


def _build_joint_plot(systems: Metrics, path: str) -> _JointPlot | None:
    rows: dict[str, list[tuple[int, str, float]]] = {}
    for joint in JOINTS:
        for index, (name, metrics) in enumerate(systems.items()):
            if (value := get_metric(metrics, f"{path}/{joint}")) is not None:
                rows.setdefault(joint, []).append((index, name, value))
    if not (values := [value for points in rows.values() for *_, value in points]):
        return None
    round_steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in round_steps if 5 * step >= max(values) - min(values))
    last_tick = max(math.ceil(max(values) / step), 1)
    first_tick = min(int(min(values) // step), last_tick - 1)
    return _JointPlot(rows, range(step * first_tick, step * last_tick + 1, step))


def _draw_body_images(results: Sequence[ClipResult]) -> list[tuple[str, BodyCase, bytes]]:
    """Select as `_draw_failure_images` does."""
    cases = [
        (rank, result.clip.name, case) for result in results for rank, case in enumerate(result.body_cases)
    ]
    selected = sorted(cases, key=lambda item: (item[0], -item[2].error))[:MAX_BODY_IMAGES]
    return [
        (name, case, draw_body_case(case))
        for _, name, case in sorted(selected, key=lambda item: -item[2].error)
    ]


def _draw_failure_images(results: Sequence[ClipResult]) -> list[_FailureImage]:
    """Select every clip's worst case before any clip's second worst, so that no clip fills the page."""
    ranking = sorted(
        (rank, -case.error, clip_index)
        for clip_index, result in enumerate(results)
        for rank, case in enumerate(result.failure_cases)
    )
    cases = [(clip_index, results[clip_index].failure_cases[rank]) for rank, _, clip_index in ranking]
    selected = [(index, case) for index, case in cases if case.found][:MAX_FOUND_IMAGES]
    selected += [(index, case) for index, case in cases if not case.found][:MAX_MISSED_IMAGES]
    images = []
    for clip_index in sorted({index for index, _ in selected}):
        clip, clip_cases = results[clip_index].clip, [case for index, case in selected if index == clip_index]
        images += [_FailureImage(clip.name, *drawn) for drawn in draw_failure_cases(clip.source, clip_cases)]
    return sorted(images, key=lambda image: (not image.case.found, -image.case.error))
