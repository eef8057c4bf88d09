"""Runs the pipeline and the baselines over a clip, with cached proposals if available."""

from dataclasses import replace

import numpy as np

from symtrack_ros.config import Settings
from symtrack_ros.evaluation.baselines import BASELINES, ProposalSequence
from symtrack_ros.evaluation.cache import ProposalCache
from symtrack_ros.evaluation.clips import read_validated_frames
from symtrack_ros.evaluation.pose_table import PoseTable, SystemOutput
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.io.sources import Source
from symtrack_ros.offline.runner import PipelineRunner


def run_pipeline(
    source: Source, labels: Labels | None, settings: Settings, with_progress: bool = False
) -> tuple[SystemOutput, ProposalSequence]:
    """Return the output and its proposals. Without `labels`, proposals are neither cached nor returned."""
    settings = settings.model_copy(update={"target_frame": ""})  # labels are in the camera's frame
    cache = ProposalCache(source, settings) if labels else None
    cached_proposals = cache.load() if cache else None
    runner, records, proposals = PipelineRunner(settings, source.path), [], []
    latencies: list[int] = []
    for index, frame in enumerate(read_validated_frames(source, labels, with_progress)):
        new_records = runner.update(frame, cached_proposals[index] if cached_proposals else None)
        records += new_records
        latencies += (frame.stamp - record.stamp for record in new_records if not record.dropped)
        if cache:
            proposals.append(runner.pipeline.proposals)
    records += runner.finish_input()
    if cache and not cached_proposals:
        cache.store(proposals)
    return SystemOutput.from_records(records, latencies), proposals


def run_baselines(
    our_output: SystemOutput, proposals: ProposalSequence, settings: Settings
) -> dict[str, SystemOutput]:
    """Each output has the stamps, status and dropped frames of `our_output`; no bodies or latencies."""
    template = replace(
        our_output, upper_bodies=PoseTable.from_results([]), bodies=None, hands=None, latencies=np.zeros(0)
    )
    stamps, status, outputs = our_output.skeletons.stamps, our_output.skeletons.status, {}
    for name, run_baseline in BASELINES.items():
        skeletons = PoseTable.from_results(run_baseline(proposals, settings))
        outputs[name] = replace(template, skeletons=replace(skeletons, stamps=stamps, status=status))
    return outputs
