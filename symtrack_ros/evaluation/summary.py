"""Builds the content of `metrics.json`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from symtrack_ros import __version__
from symtrack_ros.evaluation.body_metrics import compute_body_metrics
from symtrack_ros.evaluation.clip_result import ClipResult, EvaluationOptions, SectionCounts
from symtrack_ros.evaluation.continuity_metrics import compute_continuity_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.ground_truth import report_notes
from symtrack_ros.evaluation.hand_metrics import compute_hand_metrics
from symtrack_ros.evaluation.metrics import Metrics, compute_metrics
from symtrack_ros.evaluation.recall_metrics import compute_recall_metrics
from symtrack_ros.evaluation.regression import FORMAT_VERSION
from symtrack_ros.evaluation.unlabeled_metrics import compute_unlabeled_metrics


def build_summary(
    options: EvaluationOptions, results: Sequence[ClipResult], errors: Iterable[Exception] = ()
) -> Metrics:
    """`settings`, `precision` and `weights` are None if only stored results were scored."""
    pipeline_ran = any(result.records_path is None for result in results)
    provenance: Metrics = {"precision": None, "weights": None}
    if pipeline_ran:
        from symtrack_ros.appearance import registry  # imports numba, which stored results do not need

        provenance = registry.get_provenance(options.settings)
    return {
        "format": FORMAT_VERSION,
        "version": __version__,
        "joints": options.joint_set,
        **provenance,
        "settings": options.settings.model_dump() if pipeline_ran else None,
        "errors": list(map(str, errors)),
        "notes": report_notes((result.clip.labels_path, result.label_notes) for result in results),
        "systems": {name: _summarize_system(sections) for name, sections in _sum_over_clips(results).items()},
        "clips": {result.clip.name: _summarize_clip(result) for result in results},
    }


def _sum_over_clips(results: Iterable[ClipResult]) -> dict[str, SectionCounts]:
    totals: dict[str, SectionCounts] = defaultdict(lambda: defaultdict(Counts))
    for result in results:
        for system, sections in result.systems.items():
            for section, counts in sections.items():
                totals[system][section] += counts
    return {system: dict(sections) for system, sections in totals.items()}


def _summarize_clip(result: ClipResult) -> Metrics:
    clip = result.clip
    paths = {"input": clip.source.path, "labels": clip.labels_path, "records": result.records_path}
    systems = {
        name: _summarize_system(sections, scalars_only=True) for name, sections in result.systems.items()
    }
    return {**{name: path and str(path) for name, path in paths.items()}, "systems": systems}


def _summarize_system(sections: SectionCounts, scalars_only: bool = False) -> Metrics:
    """`scalars_only` omits the metrics per joint, part and bin."""
    metrics = {
        name: compute_metrics(counts)
        for name, counts in sections.items()
        if name not in ("unlabelled", "body", "hands")
    }
    if "body" in sections:
        metrics["body"] = compute_body_metrics(sections["body"])
    if "hands" in sections:
        metrics["hands"] = compute_hand_metrics(sections["hands"])
    metrics["unlabelled"] = compute_unlabeled_metrics(sections["unlabelled"])
    if counts := sections.get("skeletons"):
        metrics["skeletons"] |= compute_continuity_metrics(counts) | compute_recall_metrics(counts)
    if scalars_only:
        metrics = {name: _select_scalars(section) for name, section in metrics.items()}
    return metrics.pop("skeletons", {}) | metrics  # the skeletons' metrics are at the top level


def _select_scalars(metrics: Metrics) -> Metrics:
    return {name: value for name, value in metrics.items() if not isinstance(value, dict | list)}
