"""Reads existing results: a file of records, or a bag of the pose topics."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.pose_table import SystemOutput
from symtrack_ros.io.files import is_bag
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.io.messages import to_bodies, to_hands, to_skeletons, to_upper_bodies
from symtrack_ros.io.records import read_records
from symtrack_ros.results import Bodies, Hands, Record, Skeletons, UpperBodies
from symtrack_ros.streams.record_assembler import RecordAssembler
from symtrack_ros.streams.stamp_validator import MAX_STAMP_GAP

MAX_INTERVAL_RATIO = 1.5  # an interval between stamps above this multiple of the median has dropped frames


def find_results(path: Path, clip_name: str) -> Path:
    """Return `path` if it is a file or a bag, else the results for `clip_name` in that directory."""
    if not path.is_dir() or is_bag(path):
        return path
    for suffix in (".jsonl", ".mcap", ".db3", ""):
        if (results_path := path / f"{clip_name}{suffix}").exists():
            return results_path
    raise InputError(f"{path}: the directory has no {clip_name}.jsonl, nor a bag of that name")


def inspect_content(path: Path) -> tuple[bool, bool]:
    """Return whether `path` has images, and whether it has results."""
    if not is_bag(path):
        has_results = path.suffix.lower() == ".jsonl"
        return not has_results, has_results
    from symtrack_ros.io.bags.reader import IMAGE_TYPES, SKELETONS_TYPE, UPPER_BODIES_TYPE, BagReader

    with closing(BagReader(path)) as bag:
        has_results = bool(bag.list_topics(SKELETONS_TYPE, UPPER_BODIES_TYPE))
        has_camera = any(not topic.endswith("overlay") for topic in bag.list_topics(*IMAGE_TYPES))
    return has_camera or not has_results, has_results


def read_output(path: Path, stamps: Sequence[int] | None, labels: Labels | None) -> SystemOutput:
    """`stamps` are those of the input frames, or None if the input is not available."""
    if is_bag(path):
        return _read_bag_output(path, stamps, labels)
    records = list(read_records(path))
    if not records or [record.frame for record in records] != list(range(len(records))):
        raise InputError(f"{path}: expected one record per frame, with `frame` counting up from 0")
    if stamps is not None and len(records) != len(stamps):
        raise InputError(f"{path}: there are {len(records)} records, but the input has {len(stamps)} frames")
    output = SystemOutput.from_records(records)
    if stamps is not None:  # a live run restamps the frames, whereas labels refer to the input's stamps
        output.skeletons.stamps[:] = output.upper_bodies.stamps[:] = stamps
        if output.bodies:
            output.bodies.stamps[:] = stamps
    return output


def _read_bag_output(path: Path, stamps: Sequence[int] | None, labels: Labels | None) -> SystemOutput:
    streams, latencies = _read_pose_topics(path)
    result_stamps = sorted(streams[Skeletons].keys() | streams[UpperBodies].keys())
    if stamps is None:
        stamps = _infer_camera_stamps(path, result_stamps, labels)
    elif not set(stamps).intersection(result_stamps):
        raise InputError(f"{path}: no result has the stamp of a frame of the input")
    assembler = RecordAssembler(
        Skeletons if streams[Skeletons] else UpperBodies,
        has_bodies=bool(streams[Bodies]),
        has_hands=bool(streams[Hands]),
    )
    records: list[Record] = []
    for stamp in stamps:
        assembler.add_frame(stamp)
        for stream in streams.values():
            if stamp in stream:
                assembler.add_result(stream[stamp])
        records += assembler.pop_records(flush=True)
    return SystemOutput.from_records(records, latencies)


def _read_pose_topics(path: Path) -> tuple[dict[type, dict[int, Any]], list[int]]:
    """Return the results by type and stamp, and the skeletons' latencies in ns."""
    from symtrack_ros.io.bags.reader import (
        BODIES_TYPE,
        HANDS_TYPE,
        SKELETONS_TYPE,
        UPPER_BODIES_TYPE,
        BagReader,
    )

    decoders: dict[str, Any] = {
        SKELETONS_TYPE: to_skeletons,
        UPPER_BODIES_TYPE: to_upper_bodies,
        BODIES_TYPE: to_bodies,
        HANDS_TYPE: to_hands,
    }
    streams: dict[type, dict[int, Any]] = {Skeletons: {}, UpperBodies: {}, Bodies: {}, Hands: {}}
    skeleton_log_times, upper_body_log_times = {}, set()
    with closing(BagReader(path)) as bag:
        topics = bag.list_topics(*decoders)
        types = {bag.topic_types[topic] for topic in topics}
        if types <= {BODIES_TYPE, HANDS_TYPE} or len(topics) > len(types):
            raise InputError(
                f"{path}: expected the results of one tracker, found {', '.join(topics) or 'none'}"
            )
        for entry in bag.read_entries(topics):
            result = decoders[entry.type](bag.deserialize_entry(entry))
            streams[type(result)][result.stamp] = result
            if entry.type == SKELETONS_TYPE:
                skeleton_log_times[result.stamp] = entry.time
            elif entry.type == UPPER_BODIES_TYPE:
                upper_body_log_times.add(entry.time)
    # `symtrack track` logs all messages at their image's time, so a shared log time is not a latency.
    latencies = [
        time - stamp for stamp, time in skeleton_log_times.items() if time not in upper_body_log_times
    ]
    return streams, latencies


def _infer_camera_stamps(path: Path, result_stamps: list[int], labels: Labels | None) -> list[int]:
    """Fill the gaps in `result_stamps` with labelled or evenly spaced stamps of dropped frames."""
    period = np.median(np.diff(result_stamps)) if len(result_stamps) > 1 else 1
    label_stamps = [image.stamp for image in labels.images] if labels else []
    inner_label_stamps = (
        stamp for stamp in label_stamps if stamp is not None and result_stamps[0] < stamp < result_stamps[-1]
    )
    known_stamps = sorted({*result_stamps, *inner_label_stamps})
    stamps = known_stamps[:1]
    for stamp in known_stamps[1:]:
        start, interval = stamps[-1], stamp - stamps[-1]
        frame_count = (
            round(interval / period) if MAX_INTERVAL_RATIO * period < interval <= MAX_STAMP_GAP else 1
        )
        stamps += [start + interval * i // frame_count for i in range(1, frame_count + 1)]
    if None in label_stamps and not len(stamps) == len(result_stamps) >= len(label_stamps):
        raise InputError(
            f"{path}: frames are missing, so the labels' frame indices cannot be mapped to stamps; "
            f"pass the camera's recording as the clip, and this bag as --records"
        )
    return stamps
