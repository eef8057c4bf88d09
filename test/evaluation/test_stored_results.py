import pytest
from builders import ENCODER, FRAME_PERIOD, build_annotation, build_coco, build_person, save_labels, write_bag

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.stored_results import read_output
from symtrack_ros.results import Skeletons

STAMPS = [(10 + i) * FRAME_PERIOD for i in range(8)]


@pytest.fixture
def recording(tmp_path):
    """The nodes skipped frames 2 and 3, and published the others with 170 ms latency."""
    results = [Skeletons(stamp, (build_person(),)) for stamp in STAMPS[:2] + STAMPS[4:]]
    return write_bag(
        tmp_path / "run",
        [
            ("/a/skeletons", result.stamp + 170_000_000, ENCODER.encode_skeletons(result))
            for result in results
        ],
    )


@pytest.mark.parametrize("stamps", [STAMPS, None])
def test_dropped_frames_keep_their_index(recording, stamps):
    output = read_output(recording, stamps, None)
    assert (output.dropped_count, output.skeletons.frame.tolist()) == (2, [0, 1, 4, 5, 6, 7])
    assert output.skeletons.stamps.tolist() == STAMPS and set(output.latencies) == {170_000_000}


def test_labels_across_a_gap_require_stamps(recording, tmp_path):
    with pytest.raises(InputError, match="--records"):
        read_output(recording, None, save_labels(tmp_path, build_coco(6)))
    by_stamp = build_coco(0, [build_annotation(0)]) | {
        "images": [{"id": 0, "file_name": f"stamp_{STAMPS[2] + 5000}.png"}]
    }
    output = read_output(recording, None, save_labels(tmp_path, by_stamp))
    assert output.skeletons.stamps[2] == STAMPS[2] + 5000


def test_results_with_foreign_stamps_are_rejected(recording):
    with pytest.raises(InputError, match="no result has the stamp"):
        read_output(recording, [1, 2, 3], None)
