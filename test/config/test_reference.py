from pathlib import Path

from symtrack_ros.config.reference import generate_reference_files


def test_generated_files_are_up_to_date():
    for name, text in generate_reference_files().items():
        assert (Path(__file__).parents[2] / name).read_text("utf-8") == text, "run `make generated`"
