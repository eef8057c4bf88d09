"""Finds clips and their labels under the paths of the command line."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from symtrack_ros.caching.fingerprints import describe_files
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, UnreadableFrame
from symtrack_ros.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, get_input_name, is_bag, list_files
from symtrack_ros.io.images.directory import list_images
from symtrack_ros.io.labels.coco import Labels, read_labels
from symtrack_ros.io.labels.corrections import list_exports
from symtrack_ros.io.sources import Source
from symtrack_ros.offline.progress import show_progress

_SIDECAR_SUFFIXES = (
    ".json",
    ".jsonl",
    ".yaml",
    ".yml",
    ".txt",
    ".md",
    ".csv",
    ".xml",
    ".html",
    ".zip",
    *IMAGE_SUFFIXES,
)


@dataclass(frozen=True)
class Clip:
    name: str
    source: Source  # may be a file of records, which has no images
    labels_path: Path | None

    def __str__(self) -> str:
        return str(self.source.path)

    def list_paths(self) -> list[Path | None]:
        return [self.labels_path, *self.source.list_paths()]

    def read_labels(self) -> Labels | None:
        """For an image directory, a label's `file_name` determines its frame index."""
        if not self.labels_path:
            return None
        labels, path = read_labels(self.labels_path), self.source.path
        if not (len(labels.track_id) or (labels.everyone_labeled and labels.images)):
            raise InputError(f"{self.labels_path}: no person is labelled, so there is nothing to score")
        files = list_images(path)[0] if path.is_dir() and not is_bag(path) else []
        frame_by_stem = {file.stem: frame for frame, file in enumerate(files)}
        images = (
            replace(image, frame=frame_by_stem.get(Path(image.name).stem, image.frame))
            for image in labels.images
        )
        return replace(labels, images=tuple(images))


def build_clip_key(settings: Settings, clip: Clip) -> object:
    """Return all that the ground truth and the tracking of `clip` depend on."""
    exports = list_exports(clip.labels_path.parent) if clip.labels_path else []
    return settings, clip, describe_files([*clip.list_paths(), *exports, *settings.list_paths()])


def find_clips(sources: list[Source], mode: str | None = None, labels_path: Path | None = None) -> list[Clip]:
    """`mode` selects among a rig's videos. The default is the first available of stereo, depth and mono."""
    clips: list[Clip] = []
    for source in sources:
        if not source.path.exists():
            raise InputError(f"{source.path}: no such file or directory")
        if not (source_clips := list(_scan_source(source, mode))):
            raise InputError(f"{source.path}: the directory holds no videos, bags or images")
        clips += source_clips
    if len(clips) > 1 and (labels_path or any(source.right or source.depth for source in sources)):
        raise InputError(f"--labels, --right and --depth require exactly one clip, got {len(clips)}")
    name_counts = Counter(clip.name for clip in clips)
    clips = [
        replace(clip, name=str(clip.source.path)) if name_counts[clip.name] > 1 else clip for clip in clips
    ]
    unique_clips = {clip.name: clip for clip in clips}.values()
    return [replace(clip, labels_path=labels_path or clip.labels_path) for clip in unique_clips]


def read_validated_frames(
    source: Source, labels: Labels | None, with_progress: bool = False
) -> Iterator[Frame | UnreadableFrame]:
    """Check each frame's size against `labels`, and take its pose from them if `fixed_frame` has no TF."""
    return (frame for _, frame in _match_frames(source, labels, with_progress))


def read_labeled_frames(source: Source, labels: Labels) -> Iterator[tuple[int, Frame]]:
    """Yield the frames that have labels, each with its index in `labels.images`."""
    for index, frame in _match_frames(source, labels, False):
        if index is not None and isinstance(frame, Frame):
            yield index, frame


def _match_frames(
    source: Source, labels: Labels | None, with_progress: bool
) -> Iterator[tuple[int | None, Frame | UnreadableFrame]]:
    images = labels.images if labels else ()
    by_stamp = {image.stamp: index for index, image in enumerate(images)}
    by_frame = {image.frame: index for index, image in enumerate(images) if image.stamp is None}
    stream = source.open()
    frames = show_progress(stream.frames, stream.frame_count, source.path.name, enabled=with_progress)
    for index, frame in enumerate(frames):
        image_index = by_stamp.get(frame.stamp, by_frame.get(index))
        if labels and image_index is not None and isinstance(frame, Frame):
            image = images[image_index]
            height, width = frame.image.shape[:2]
            if image.size and image.size != (width, height):
                sizes = f"{image.size[0]}x{image.size[1]}, but {source.path} is {width}x{height}"
                raise InputError(f"{labels.path}: the labels are for images of {sizes}")
            if source.robot_frames.fixed_frame and frame.pose is None:
                frame = replace(frame, pose=image.pose)
        yield image_index, frame


def read_image_size(source: Source) -> tuple[int, int] | None:
    """Return the (width, height) in px of the first readable frame, or None if there is none."""
    images = (frame.image for frame in source.open().frames if isinstance(frame, Frame))
    return next(((image.shape[1], image.shape[0]) for image in images), None)


def _scan_source(source: Source, mode: str | None) -> Iterator[Clip]:
    path, name = source.path, get_input_name(source.path)
    labels_path = _find_existing(path / "labels.json", path.resolve().parent / f"{name}.json")
    if not path.is_dir() or is_bag(path):
        if not labels_path and path.is_file() and path.stem == "left":
            labels_path = _find_existing(path.with_name("labels.json"))
        yield Clip(name, source, labels_path)
    elif left := _find_stream(path, "left"):
        yield Clip(name, _build_rig_source(source, left, mode), labels_path)
    elif labels_path and list_files(path, IMAGE_SUFFIXES):
        yield Clip(name, source, labels_path)
    else:
        children = sorted(filter(_is_clip_candidate, path.iterdir()))
        for child in children:
            yield from _scan_source(replace(source, path=child), mode)
        if not children and list_files(path, IMAGE_SUFFIXES):
            yield Clip(name, source, None)


def _is_clip_candidate(path: Path) -> bool:
    """A file of an unknown type counts if it has labels, so that it is scored or else reported."""
    if path.name.startswith("."):
        return False
    return _is_recording(path) or (
        path.suffix.lower() not in _SIDECAR_SUFFIXES
        and path.with_suffix(".json").is_file()
        and not any(
            _is_recording(other) for other in path.parent.iterdir() if get_input_name(other) == path.stem
        )
    )


def _is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES or is_bag(path)


def _find_existing(*paths: Path) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def _find_stream(directory: Path, name: str) -> Path | None:
    """Return the video or image directory called `name`."""
    videos = (file for file in list_files(directory, VIDEO_SUFFIXES) if file.stem == name)
    return _find_existing(*videos, directory / name)


def _build_rig_source(source: Source, left: Path, mode: str | None) -> Source:
    directory = source.path
    right, depth = _find_stream(directory, "right"), _find_stream(directory, "depth")
    mode = mode or ("stereo" if right else "depth" if depth else "mono")
    if mode == "mono":
        calibration_path = _find_existing(directory / "left.yaml")
        return replace(
            source, path=left, calibration=source.calibration or tuple(filter(None, [calibration_path]))
        )
    if not (right if mode == "stereo" else depth):
        stream_name = "right" if mode == "stereo" else mode
        raise InputError(f"{directory}: --mode {mode} requires a video named {stream_name!r}")
    calibration = source.calibration or (directory / "left.yaml", directory / "right.yaml")
    if mode == "stereo":
        return replace(source, path=left, right=right, calibration=calibration)
    return replace(source, path=left, depth=depth, calibration=calibration[:1])
