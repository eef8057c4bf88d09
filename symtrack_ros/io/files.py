"""Classifies and lists input files by name."""

import re
from collections.abc import Collection
from pathlib import Path

from symtrack_ros.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v"),
    *(".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf"),
    *(".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".m2v", ".vob", ".flv", ".ogv", ".mxf", ".dv", ".nut"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m", ".ivf"),
)
BAG_STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}  # rosbag2's storage plugin for each suffix
ROS1_OUTPUT_HINT = "only ROS 2 bags are written; end the name in .mcap or .db3"
_ROS2_SUFFIXES = (*BAG_STORAGES, *(f"{suffix}.zstd" for suffix in BAG_STORAGES))
_NANOSECONDS_PATTERN = re.compile(r"stamp_(\d+)|(\d{19})")  # as `symtrack export` and EuRoC name their images
# Unix time, as in TUM RGB-D. A date such as 20240131120000.5 has 11 to 18 digits.
_SECONDS_PATTERN = re.compile(r"(\d{9,10}|\d{19,})\.\d+")


def list_files(directory: Path, suffixes: Collection[str]) -> list[Path]:
    """Return the non-hidden files that end in one of `suffixes`, in natural order: 2.png before 10.png."""
    files = [file for file in directory.iterdir() if file.name.lower().endswith(tuple(suffixes))]
    files = [file for file in files if not file.name.startswith(".")]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.name))


def list_bag_files(path: Path) -> list[Path]:
    """Leave out a .zstd file beside its original: if the recorder was killed, only the original is whole."""
    if not path.is_dir():
        return [path]
    files = list_files(path, _ROS2_SUFFIXES)
    return [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("").exists())]


def is_bag(path: Path) -> bool:
    """Without metadata.yaml, a directory is one bag if its storage files are those of one recording."""
    if not path.is_dir():
        return path.name.lower().endswith((".bag", ".bag.active", *_ROS2_SUFFIXES))
    files = list_bag_files(path)
    if not files or (path / "metadata.yaml").exists():
        return bool(files)
    names = [get_input_name(file) for file in files]
    if all(re.fullmatch(rf"{re.escape(path.resolve().name)}(_\d+)?", name) for name in names):
        return True
    return _is_renamed_recording(path, files)


def _is_renamed_recording(directory: Path, files: list[Path]) -> bool:
    """The recorder writes `<name>_0`, `<name>_1` and so on. Unrelated bags can have such names too."""
    names = [get_input_name(file) for file in files]
    prefixes = {re.sub(r"_\d+$", "", name) for name in names}
    has_other_clips = list_files(directory, (*VIDEO_SUFFIXES, ".bag")) or any(
        child.is_dir() or child.name.removesuffix(".json") in names for child in directory.iterdir()
    )
    if len(prefixes) > 1 or has_other_clips:
        return False
    if len(files) == 1 or files[0].suffix == ".zstd":
        return names[0].endswith("_0")
    from symtrack_ros.io.bags.storage import is_continuation  # `rosbags` is slow to import

    return is_continuation(*files[:2])


def parse_stamp(name: str) -> int | None:
    """Return the stamp (ns) in an image's file `name`, or None if it has none."""
    stem = Path(name).stem
    if match := _NANOSECONDS_PATTERN.fullmatch(stem):
        return int(match[1] or match[2])
    return parse_seconds(stem) if _SECONDS_PATTERN.fullmatch(stem) else None


def parse_seconds(text: str) -> int:
    """Convert decimal seconds to ns exactly. Digits below 1 ns are dropped."""
    seconds, _, fraction = text.partition(".")
    return int(seconds + fraction[:9].ljust(9, "0"))


def to_opencv_path(path: Path) -> str:
    """Make `path` absolute, so that OpenCV never parses it as a URL. A non-UTF-8 path would crash OpenCV."""
    try:
        return str(path.absolute()).encode().decode()
    except UnicodeError as error:
        raise InputError(f"{str(path)!a}: the name is not valid UTF-8; rename it") from error


def get_input_name(path: Path) -> str:
    """Return the base name of this input's output files."""
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".zstd")).stem
