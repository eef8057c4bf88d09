"""CPU time of the whole pipeline with the HOG model, on one thread, for one person at two image sizes."""

import argparse
import os
import time
from dataclasses import replace

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the commands and nodes

import cv2
import numpy as np
from datasets import DATA
from tabulate import tabulate

from symtrack_ros.cli import options
from symtrack_ros.config import override_settings
from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline

CLIPS = ("walk_profile", "turn")
IMAGE_SIZES = ((320, 240), (1280, 960))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_settings_arguments(parser)
    pipeline = Pipeline(override_settings(options.load_settings(parser.parse_args()), {"appearance": "hog"}))
    rows = []
    for width, height in IMAGE_SIZES:
        durations_ms, person_counts = [], []
        for clip in CLIPS:
            for frame in Source(DATA / "rendered" / clip / "left.mp4").open().frames:
                assert isinstance(frame, Frame)
                image = cv2.resize(frame.image, (width, height), interpolation=cv2.INTER_AREA)
                start = time.process_time()
                records = pipeline.update(replace(frame, image=image))
                durations_ms.append(1000 * (time.process_time() - start))
                person_counts += [len(record.skeletons.people) for record in records]
            pipeline.reset()
        metrics = (
            1000 / np.mean(durations_ms),
            np.mean(durations_ms),
            np.median(durations_ms),
            max(durations_ms),
        )
        one_person_fraction = np.mean(np.equal(person_counts, 1))
        rows.append([f"{width} x {height}", *metrics, 100 * one_person_fraction])
    header = ["image", "frames a second", "mean ms", "median ms", "slowest ms", "frames with one person %"]
    print(tabulate(rows, header, "pipe", floatfmt=".0f"))


if __name__ == "__main__":
    main()
