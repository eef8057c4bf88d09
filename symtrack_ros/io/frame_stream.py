"""Types shared by the video and bag readers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from symtrack_ros.frames import Frame, UnreadableFrame


@dataclass(frozen=True)
class RequestedTopics:
    """The bag topics that the user named. None means automatic selection."""

    image: str | None = None
    right: str | None = None
    depth: str | None = None


@dataclass(frozen=True)
class FrameStream:
    """An open input. Its frames can be read once."""

    frames: Iterator[Frame | UnreadableFrame]
    frame_count: int  # number of frames according to the file's metadata; 0 if unknown


def prefetch_frames(frames: Iterator[Frame | UnreadableFrame]) -> Iterator[Frame | UnreadableFrame]:
    """Decode the next frame in a thread while the caller processes the current one."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, frames, None)
        while frame := future.result():
            future = executor.submit(next, frames, None)
            yield frame
