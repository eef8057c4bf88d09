"""Extracts files from wheels and npm packages, with the user's registry settings."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.request import urlopen

from symtrack_ros.errors import InputError

# The wheel is only unpacked, never run, so every platform requests the same tags.
PIP_DOWNLOAD_ARGUMENTS = (
    *("-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--python-version=3.11"),
    *("--platform=manylinux_2_28_x86_64", "--disable-pip-version-check", "--no-input", "--retries=2"),
)
STDERR_DESCRIPTOR = 2
NPM_REGISTRY = "https://registry.npmjs.org"
NPM_TIMEOUT = 120  # s without data


def read_wheel_members(requirement: str, members: Iterable[str]) -> dict[str, bytes]:
    """Download the wheel of `requirement`, and return the content of each of its files `members`."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, *PIP_DOWNLOAD_ARGUMENTS, f"--dest={directory}", requirement]
        # pip writes its progress bar to standard output, which may be carrying records.
        result = subprocess.run(command, stdout=STDERR_DESCRIPTOR, stderr=subprocess.PIPE, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")
            raise InputError(
                f"pip could not download {requirement}; is the package index reachable? ({cause})"
            )
        try:
            with zipfile.ZipFile(next(Path(directory).glob("*.whl"))) as wheel:
                return {member: wheel.read(member) for member in members}
        except (KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot unpack {requirement}: {error}") from error


def read_packed_member(package: str, member: str) -> bytes:
    """Return the file `member` of the npm `package`, which includes its version, by way of `npm pack`."""
    if not (npm := shutil.which("npm")):
        raise InputError("npm is not installed")
    with tempfile.TemporaryDirectory() as directory:
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", "--fetch-retries=1", package]
        result = subprocess.run(
            command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode:
            raise InputError(f"npm could not download {package} ({' '.join(result.stderr.splitlines()[:2])})")
        try:
            with next(Path(directory).glob("*.tgz")).open("rb") as file:
                return _read_tar_member(file, package, member)
        except tarfile.TarError as error:
            raise InputError(f"cannot unpack {package}: {error}") from error


def _read_tar_member(stream: BinaryIO, package: str, member: str) -> bytes:
    with tarfile.open(None, "r|gz", stream) as archive:
        for entry in archive:
            if entry.name == f"package/{member}" and (file := archive.extractfile(entry)):
                return file.read()
    raise InputError(f"cannot unpack {package}: it has no file {member}")


def read_npm_member(package: str, version: str, member: str) -> bytes:
    """Return the file `member` of an npm package. This needs no npm. $NPM_CONFIG_REGISTRY sets a mirror."""
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or NPM_REGISTRY
    url = f"{registry.rstrip('/')}/{package}/-/{package.rpartition('/')[2]}-{version}.tgz"
    try:
        with urlopen(url, timeout=NPM_TIMEOUT) as response:
            return _read_tar_member(response, f"{package}@{version}", member)
    except (OSError, ValueError, HTTPException, tarfile.TarError) as error:
        raise InputError(
            f"could not download {package}@{version}; is the npm registry reachable? ({error})"
        ) from error


def save_verified_file(content: bytes, expected_digest: str, path: Path) -> None:
    """Write `path` atomically, if `content` has the SHA-256 `expected_digest`."""
    if (digest := hashlib.sha256(content).hexdigest()) != expected_digest:
        raise InputError(f"the download of {path.name} has SHA-256 {digest}, expected {expected_digest}")
    save_file(content, path)


def save_file(content: bytes, path: Path) -> None:
    """Write `path` atomically."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=path.parent) as directory:
            temporary_path = Path(directory, path.name)
            temporary_path.write_bytes(content)
            temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error}") from error
