"""The landmark networks' weights, from Google's own packages (Apache-2.0)."""

from pathlib import Path

from symtrack_ros.appearance.blazepose.variants import FULL, Variant
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.inference import download
from symtrack_ros.inference.weights import MEDIAPIPE_REQUIREMENT, fetch_files, get_cache_directory

NPM_PACKAGE = "@mediapipe/pose@0.5.1675469404"  # the wheel has only the full network


def _download_file(name: str) -> bytes:
    if name != FULL.file_name:
        try:
            return download.read_packed_member(NPM_PACKAGE, name)
        except InputError as error:
            source = f"package/{name} from the npm package {NPM_PACKAGE}"
            raise InputError(f"{error}: put {source} at {get_cache_directory() / name}") from error
    member = f"mediapipe/modules/pose_landmark/{name}"
    return download.read_wheel_members(MEDIAPIPE_REQUIREMENT, [member])[member]


def fetch_weights(settings: Settings, variant: Variant = FULL) -> Path:
    """Return the verified path."""
    return fetch_files({variant.file_name: variant.sha256}, _download_file, settings)[variant.file_name]
