import json
import re
import shutil
from zipfile import ZipFile

import pytest

from symtrack_ros.config import load
from symtrack_ros.proposals.stage import ProposalStage


def read_summary(output_directory):
    return json.loads((output_directory / "metrics.json").read_text())


def read_key_metrics(output_directory):
    our_metrics = read_summary(output_directory)["systems"]["symtrack"]
    return [
        our_metrics["pck@0.05"],
        our_metrics["swaps"],
        our_metrics["kle"],
        our_metrics["upper_body"]["error_3d_cm"],
    ]


def write_records_without_people(source_path, output_path, frames, **fields):
    records = map(json.loads, source_path.read_text().splitlines())
    records = (
        record | {"people": [], **fields} if record["frame"] in frames else record for record in records
    )
    output_path.write_text("\n".join(map(json.dumps, records)))
    return output_path


@pytest.fixture(scope="module")
def report_directory(symtrack, rig, tracked, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("report")
    assert symtrack("evaluate", rig.parent, "--out", output_directory, "--compare", f"<b>peer={tracked}") == 0
    return output_directory


def test_summary_has_all_systems_and_provenance(report_directory):
    summary = read_summary(report_directory)
    our_metrics = summary["systems"]["symtrack"]
    baseline_names = ["best_per_frame", "n_best_crf", "no_exclusion", "whole_clip"]
    assert list(summary["systems"])[1:] == [*baseline_names, "<b>peer"]
    assert our_metrics["pck@0.2"] > 95
    assert all(system["found"] == 100 for system in summary["systems"].values())
    assert {"pck@0.1", "double_counts", "swaps", "occlusion_f1"} <= set(our_metrics)
    assert our_metrics["upper_body"]["error_3d_cm"] < 10
    assert summary["systems"]["<b>peer"]["shared"]["pck@0.1"] == our_metrics["pck@0.1"]
    assert our_metrics["unlabelled"]["latency_ms"] == 40 * summary["settings"]["lag"]
    assert summary["precision"] and summary["weights"] and summary["version"]


def test_report_is_self_contained_and_escapes_names(report_directory):
    html = (report_directory / "report.html").read_text()
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', html))
    assert "data:image/jpeg" in html and "data:image/png" in html and "<circle" in html
    assert "&lt;b&gt;peer" in html and "<b>peer" not in html


def test_second_run_and_tune_use_cached_proposals(symtrack, rig, report_directory, tmp_path, monkeypatch):
    monkeypatch.delattr(ProposalStage, "update")
    assert symtrack("evaluate", rig, "--out", tmp_path, "--against", report_directory / "metrics.json") == 0
    assert (
        read_summary(tmp_path)["systems"]["symtrack"] == read_summary(report_directory)["systems"]["symtrack"]
    )
    command = "tune", rig, "--out", tmp_path / "tuned.yaml", "--search", "tracker.occlusion_cost"
    assert symtrack(*command, "--set", "tracker.motion_weight=0.123") == 0
    assert load(tmp_path / "tuned.yaml").tracker.motion_weight == 0.123
    assert symtrack(*command) == 1


def test_stored_records_reproduce_the_metrics_of_a_run(symtrack, rig, tracked, report_directory, tmp_path):
    for clip in ([rig, "--records", tracked.parent], [tracked, "--labels", rig / "labels.json"]):
        assert symtrack("evaluate", *clip, "--out", tmp_path) == 0
        assert read_key_metrics(tmp_path) == pytest.approx(read_key_metrics(report_directory), abs=0.01)
        assert read_summary(tmp_path)["settings"] is None


def test_regression_sets_exit_status_3(symtrack, rig, tracked, report_directory, tmp_path, caplog):
    write_records_without_people(tracked, tmp_path / "wave.jsonl", {3})
    command = "evaluate", rig, "--records", tmp_path, "--out", tmp_path, "--against"
    assert symtrack(*command, report_directory / "metrics.json") == 3
    assert "wave: found went from 100 to 87.5" in caplog.text
    assert symtrack(*command, report_directory / "metrics.json", "--tolerance", "100") == 0
    assert symtrack(*command, tmp_path / "metrics.json") == 1


def test_detection_metrics_are_in_every_output(symtrack, rig, tracked, tmp_path, capsys):
    late = write_records_without_people(tracked, tmp_path / "late.jsonl", {0, 1, 4, 5, 6})
    blind = write_records_without_people(tracked, tmp_path / "blind.jsonl", range(8))
    assert symtrack("evaluate", rig, "--records", late, "--compare", f"blind={blind}", "--out", tmp_path) == 0
    ours, theirs = read_summary(tmp_path)["systems"].values()
    keys = (
        "never_found",
        "first_detection_median_s",
        "first_detection_worst_s",
        "lost_tracks",
        "longest_gap_s",
    )
    assert [ours[key] for key in keys] == [0, 0.08, 0.08, 1, 0.12]
    assert [theirs[key] for key in keys] == [1, "never", "never", 0, None]
    assert ours["recall_by_size"] == {"75%+": {"labelled_people": 8, "found": 37.5}}
    assert ours["recall_by_posture"] == {"truncated": {"labelled_people": 8, "found": 37.5}}
    html_text = re.sub("<[^>]*>", " ", (tmp_path / "report.html").read_text())
    for text in (capsys.readouterr().out, html_text):
        words = " ".join(re.sub(r"\|[-:|]*", " ", text).split())
        assert "symtrack 1 0 0.08 0.08 0.08 1 0.12 0.04 blind 1 1 never never 0 0.04" in words
        assert "75%+ poses symtrack 37.5 8 blind 0.0 8" in words
        assert "truncated poses symtrack 37.5 8 blind 0.0 8" in words


@pytest.mark.parametrize(
    ("has_images", "rotate", "expected"), [(True, 0, "50-75%"), (True, 90, "25-50%"), (False, 0, "unknown")]
)
def test_size_bins_use_the_input_if_labels_lack_its_size(
    symtrack, rig, tracked, tmp_path, has_images, rotate, expected
):
    tree = json.loads((rig / "labels.json").read_text())
    tree["images"] = [image | {"width": None, "height": None} for image in tree["images"]]
    tree["annotations"] = [annotation | {"bbox": [0, 0, 100, 300]} for annotation in tree["annotations"]]
    (labels := tmp_path / "labels.json").write_text(json.dumps(tree))
    clip = [rig, "--records", tracked] if has_images else [tracked]
    assert (
        symtrack("evaluate", *clip, "--labels", labels, "--set", f"rotate={rotate}", "--out", tmp_path) == 0
    )
    assert list(read_summary(tmp_path)["systems"]["symtrack"]["recall_by_size"]) == [expected]


def test_vanishings_are_reported_without_labels(symtrack, tracked, tmp_path, capsys):
    records = write_records_without_people(tracked, tmp_path / "a.jsonl", {2, 3, 6}, status=["blind", "lost"])
    assert symtrack("evaluate", records, "--out", tmp_path) == 0
    assert read_summary(tmp_path)["systems"]["symtrack"]["unlabelled"]["vanishings"] == 2
    assert "vanishings" in capsys.readouterr().out and "vanishings" in (tmp_path / "report.html").read_text()


def test_results_are_independent_of_jobs_and_of_an_invalid_clip(symtrack, rig, tracked, tmp_path, capsys):
    for name in "abc":
        shutil.copytree(rig, tmp_path / "clips" / name)
        shutil.copy(tracked, tmp_path / f"{name}.jsonl")
    labels_path = tmp_path / "clips" / "b" / "labels.json"
    labels_path.write_text(labels_path.read_text().replace('"width": 640', '"width": 320'))
    command = "evaluate", tmp_path / "clips", "--records", tmp_path
    for jobs in "12":
        assert symtrack(*command, "--out", tmp_path / jobs, "--jobs", jobs) == 1
        assert "the labels are for images of 320x480" in capsys.readouterr().err
    assert read_summary(tmp_path / "1") == read_summary(tmp_path / "2")
    assert list(read_summary(tmp_path / "1")["clips"]) == ["a", "c"]


def test_input_without_labels_reports_only_unlabeled_metrics(symtrack, tracked, tmp_path):
    assert symtrack("evaluate", tracked, "--out", tmp_path) == 0
    our_metrics = read_summary(tmp_path)["systems"]["symtrack"]
    assert list(our_metrics) == ["unlabelled"] and our_metrics["unlabelled"]["coverage"] == 100


def test_exported_labels_match_the_results_recorded_from_a_bag(symtrack, stereo, tmp_path):
    camera, results, export = tmp_path / "camera.mcap", tmp_path / "results.mcap", tmp_path / "frames.zip"
    assert symtrack("bag", stereo[0], "--out", camera) == 0
    assert symtrack("export", camera, "--out", export, "--every", "3") == 0
    assert symtrack("track", camera, "--out", results) == 0
    assert symtrack("evaluate", results, "--labels", export, "--out", tmp_path) == 1
    with ZipFile(export) as archive:
        tree = json.loads(archive.read("annotations/person_keypoints_default.json"))
    for annotation in tree["annotations"]:
        annotation["attributes"]["verified"] = True
    (labels := tmp_path / "verified.json").write_text(json.dumps(tree))
    for clip in ([results], [camera, "--records", results]):
        assert symtrack("evaluate", *clip, "--labels", labels, "--out", tmp_path) == 0
        our_metrics = read_summary(tmp_path)["systems"]["symtrack"]
        assert (our_metrics["labelled_people"], our_metrics["pck@0.05"]) == (3, 100)
        assert our_metrics["unlabelled"]["latency_ms"] is None
