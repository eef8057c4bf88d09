"""The two modes of `symtrack live`: on a camera's topics, and on a recorded input."""

import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame
from symtrack_ros.io.frame_stream import FrameStream
from symtrack_ros.io.records import format_record, parse_record
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.writer import VideoWriter
from symtrack_ros.io.writers import ResultWriter
from symtrack_ros.nodes.graph import NodeGraph, build_remappings
from symtrack_ros.nodes.live.player import FramePlayer, PlaybackOptions
from symtrack_ros.nodes.live.recorder import POLL_PERIOD, TopicRecorder
from symtrack_ros.nodes.live.supervisor import NodeSupervisor
from symtrack_ros.nodes.ros import open_ros_context
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.results import Record
from symtrack_ros.visualization.overlay import downscale_image, draw_record

PLAYBACK_OVERRIDES = {"nodes.stall": 3600, "nodes.autostart": True, "nodes.max_input_age": 0}
"""The tracker must not flush during a pause: `FramePlayer` signals the end of the input.

Recorded stamps are always old, so their age is not reported as a fault.
"""


def run_on_camera(
    graph: NodeGraph, settings: Settings, camera_topics: Mapping[str, str], writer: ResultWriter | None
) -> None:
    """Run and respawn the nodes until interrupted. `camera_topics` is keyed by the nodes' input topics."""
    with ExitStack() as stack:
        supervisor = stack.enter_context(NodeSupervisor(graph, settings, build_remappings(camera_topics)))
        check_processes = partial(supervisor.check_processes, is_playback=False)
        if writer:
            stack.enter_context(open_ros_context())
            TopicRecorder(graph, writer.write, check_processes).record_external_camera()
        while True:
            check_processes()
            time.sleep(POLL_PERIOD)


def play_source(
    graph: NodeGraph,
    settings: Settings,
    source: Source,
    options: PlaybackOptions,
    writer: ResultWriter | None = None,
    video_writer: VideoWriter | None = None,
) -> tuple[int, int]:
    """Play `source` through the nodes. Return the numbers of all frames and of dropped frames."""
    stream = source.open(writer.tap if writer else None)
    dropped_flags: list[bool] = []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as overlay_records:

        def write_record(record: Record) -> None:
            dropped_flags.append(record.dropped)
            if writer:
                writer.write(record)
            if video_writer:
                overlay_records.write(format_record(record))

        _play_stream(graph, settings, stream, options, write_record)
        if all(dropped_flags):
            raise InputError(f"{source.path}: none of its {len(dropped_flags)} frames gave a result")
        if video_writer:  # after the playback, so that drawing takes no CPU time from the nodes
            overlay_records.seek(0)
            _write_overlay(source, map(parse_record, overlay_records), video_writer)
    return len(dropped_flags), sum(dropped_flags)


def _play_stream(
    graph: NodeGraph,
    settings: Settings,
    stream: FrameStream,
    options: PlaybackOptions,
    write_record: Callable[[Record], None],
) -> None:
    with ExitStack() as stack:
        stack.enter_context(open_ros_context())

        def check_processes() -> None:
            for executable in supervisor.check_processes(is_playback=True):
                player.record_respawn(executable)

        supervisor = NodeSupervisor(graph, override_settings(settings, PLAYBACK_OVERRIDES))
        player = FramePlayer(TopicRecorder(graph, write_record, check_processes), settings, options)
        stack.enter_context(supervisor)
        player.wait_for_nodes()
        player.play_frames(show_progress(stream.frames, stream.frame_count, "playing"))


def _write_overlay(source: Source, records: Iterable[Record], video_writer: VideoWriter) -> None:
    stream = source.open()
    frames = show_progress(stream.frames, stream.frame_count, "drawing")
    for frame, record in zip(frames, records, strict=False):
        if isinstance(frame, Frame):
            video_writer.write(frame.stamp, draw_record(downscale_image(frame.image), record))
