"""The directory of the networks' weights, and their verification."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from platformdirs import user_cache_path

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.inference.download import save_verified_file

MEDIAPIPE_REQUIREMENT = "mediapipe==0.10.21"  # the current release carries no weights


def get_cache_directory() -> Path:
    return user_cache_path("symtrack")


def compute_digest(setting: str, name: str) -> str:
    """Return the SHA-256 of the file `name`, which is the value of `setting`."""
    try:
        return hashlib.sha256(Path(name).expanduser().read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{setting} {name}: {error.strerror}") from error


def fetch_files(
    digests: Mapping[str, str], download_file: Callable[[str], bytes], settings: Settings
) -> dict[str, Path]:
    """Return the paths of the files that `digests` names, verified against those SHA-256 values.

    Without `settings.model_dir`, `download_file(name)` is called for each one that the cache lacks.
    """
    directory = Path(settings.model_dir).expanduser() if settings.model_dir else get_cache_directory()
    paths = {name: directory / name for name in digests}
    for name, path in paths.items():
        if not settings.model_dir and not path.exists():
            save_verified_file(download_file(name), digests[name], path)
        try:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            command = f"python -m symtrack_ros.appearance.weights appearance={settings.appearance}"
            remedy = f"`{command}` downloads the files to copy there"
            raise InputError(f"cannot read the weights {path}: {error.strerror}; {remedy}") from error
        if digest != digests[name]:
            remedy = "copy the file again" if settings.model_dir else "delete the file to download it again"
            cause = f"SHA-256 {digest[:12]}..., expected {digests[name][:12]}..."
            raise InputError(f"the weights {path} are corrupt ({cause}): {remedy}")
    return paths
