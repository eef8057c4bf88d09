"""Measures memory over a million frames with epoch stamps and thousands of ids, in the tracker and the DBN.

.venv/bin/python bench/memory.py ../shared/data/rendered

Each id replays a segment of one clip's proposals, followed by frames without people.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import psutil
from tabulate import tabulate
from tqdm import trange

from symtrack_ros.config import Settings
from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.upper_body.stage import UpperBodyStage

FRAME_PERIOD = 33_333_333  # ns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rendered", type=Path)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--ids", type=int, default=2500)
    parser.add_argument("--stay", type=int, default=20, help="frames for which each id is in view")
    args = parser.parse_args()
    directory, settings = args.rendered / "walk_profile", Settings()
    calibration = directory / "left.yaml", directory / "right.yaml"
    source = Source(directory / "left.mp4", directory / "right.mp4", calibration=calibration)
    frames = [frame for frame in source.open().frames if isinstance(frame, Frame)]
    clip_proposals = list(map(ProposalStage(settings).update, frames))
    tracker, dbn = TrackerStage(settings), UpperBodyStage(settings)
    first_stamp, first_id = time.time_ns(), time.time_ns() // 1000
    skeleton_count, upper_body_count, rows = 0, 0, []
    for step in trange(args.frames, disable=None):
        person_index, age = divmod(step, args.frames // args.ids)
        clip_index, stamp = (person_index * args.stay + age) % len(frames), first_stamp + step * FRAME_PERIOD
        visible = clip_proposals[clip_index].people[:1] if age < args.stay else ()
        people = tuple(replace(person, id=first_id + person_index, stamp=stamp) for person in visible)
        proposals = replace(clip_proposals[clip_index], stamp=stamp, people=people, amendments=())
        upper_body_count += len(dbn.update(replace(frames[clip_index], stamp=stamp)).people)
        dbn.correct(proposals)
        for skeletons in tracker.update(proposals):
            dbn.follow(skeletons)
            skeleton_count += len(skeletons.people)
        if (step + 1) % (args.frames // 10) == 0:
            resident_mb = psutil.Process().memory_info().rss / 1e6
            rows.append((step + 1, person_index + 1, skeleton_count, upper_body_count, resident_mb))
    print(
        tabulate(rows, ["frames", "ids", "skeletons", "upper bodies", "resident MB"], "pipe", floatfmt=".1f")
    )


if __name__ == "__main__":
    main()
