"""False claims of upper bodies, within reach and in adverse conditions, as the tables of docs/benchmarks.md.

python bench/false_claims.py [--modes depth stereo] [CASE ...]

A CASE is a sequence of data/close or data/rendered, or KIND.SEQUENCE with a kind of cases/alter.py.
`close` stands for all of data/close, and is the default.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from datasets import DATA
from tabulate import tabulate

from symtrack_ros import config
from symtrack_ros.evaluation.clips import Clip, find_clips
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.metrics import compute_metrics, score_upper_bodies
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline

STREAM_NAMES = {"depth": ("depth", "depth.mkv"), "stereo": ("right", "right.mp4")}
COLUMNS = {
    "false_claims": "false claims %",
    "wrists_within_5_cm": "wrists within 5 cm %",
    "coverage": "coverage %",
    "error_3d_cm": "mean error, cm",
    "inside_95": "inside the 95% ellipsoid %",
    "extra_person": "extra person %",
}


def prepare_case(case: str, output_directory: Path) -> Path:
    """Return the directory of `case`. An altered sequence is written unless it exists."""
    kind, _, name = case.rpartition(".")
    sequence = next(path for group in ("close", "rendered") if (path := DATA / group / name).exists())
    if not kind:
        return sequence
    if not (output_directory / case).exists():
        script = DATA.parent / "cases" / "alter.py"
        subprocess.run([sys.executable, script, kind, sequence, output_directory / case], check=True)
    return output_directory / case


def score_clip(pipeline: Pipeline, clip: Clip) -> Counts:
    pipeline.reset()
    records = pipeline.run(clip.source.open().frames)
    return score_upper_bodies(clip.read_labels(), [record.upper_bodies for record in records])


def build_row(label: str, counts: Counts) -> list[object]:
    return [label, int(counts["false_claims"][1]), *map(compute_metrics(counts).get, COLUMNS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["close"])
    parser.add_argument("--modes", nargs="+", default=["depth", "stereo"])
    parser.add_argument("--altered", type=Path, help="a directory that keeps altered sequences between runs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    close_names = sorted(path.name for path in (DATA / "close").iterdir())
    cases = [name for case in arguments.cases for name in (close_names if case == "close" else [case])]
    pipeline, results = Pipeline(config.load(None, arguments.set)), {}
    for case in cases:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = prepare_case(case, arguments.altered or Path(temporary_directory))
            for mode in arguments.modes:
                if any((directory / name).exists() for name in STREAM_NAMES[mode]):
                    results[f"{case}, {mode}"] = score_clip(pipeline, *find_clips([Source(directory)], mode))
    rows = [build_row(*item) for item in {**results, "all": sum(results.values(), Counts())}.items()]
    print(tabulate(rows, ["input", "claims", *COLUMNS.values()], "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
