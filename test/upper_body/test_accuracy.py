"""The documented metrics hold on a rendered sequence, with the real network's proposals."""

from dataclasses import replace

from symtrack_ros.evaluation.metrics import compute_metrics, score_upper_bodies
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline


def test_wave_head_in_stereo_and_with_depth(data):
    directory, pipeline, proposals = data / "rendered" / "wave_head", Pipeline(), {}
    stereo = Source(
        directory / "left.mp4",
        directory / "right.mp4",
        calibration=(directory / "left.yaml", directory / "right.yaml"),
    )
    for source in (
        stereo,
        replace(stereo, right=None, depth=directory / "depth.mkv", calibration=stereo.calibration[:1]),
    ):
        pipeline.reset()
        records = []
        for frame in source.open().frames:
            records += pipeline.update(frame, proposals.get(frame.stamp))
            proposals[frame.stamp] = pipeline.proposals
        bodies = [record.upper_bodies for record in records + pipeline.flush()]
        scores = compute_metrics(score_upper_bodies(read_labels(directory / "labels.json"), bodies))
        assert scores["error_3d_cm"] < 3.8
        assert scores["coverage"] > 97
        assert scores["head_occlusion_f1"] > 0.85
        assert scores["inside_95"] > 90
        assert scores["confidently_wrong"] < 0.5
