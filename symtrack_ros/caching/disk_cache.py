"""Stores results in the user's cache directory."""

import hashlib
import os
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from symtrack_ros.caching.fingerprints import describe_installation

MAX_CACHE_BYTES = 1 << 30  # of each `DiskCache`


class DiskCache:
    """A key is the `repr` of all that a value depends on, besides the code and the libraries.

    Errors are ignored, since a missing entry only costs time.
    """

    def __init__(self, name: str) -> None:
        self._directory = user_cache_path("symtrack") / name

    def load_value(self, key: object) -> Any:
        """Return None on a cache miss."""
        path = self._get_path(key)
        with suppress(OSError, pickle.UnpicklingError, EOFError), path.open("rb") as file:
            path.touch()
            return pickle.load(file)
        return None

    def store_value(self, key: object, value: object) -> None:
        temporary_path = self._directory / uuid.uuid4().hex
        with suppress(OSError):
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
            with temporary_path.open("wb") as file:
                pickle.dump(value, file)
                file.flush()
                os.fsync(file.fileno())  # so that a power cut cannot leave a damaged entry
            temporary_path.replace(self._get_path(key))

    def evict_entries(self) -> None:
        """Delete the least recently used entries beyond MAX_CACHE_BYTES, but not the latest one."""
        with suppress(OSError):
            entries = [(path.stat(), path) for path in self._directory.iterdir()]
            total_bytes = 0
            for index, (stat, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime_ns)):
                total_bytes += stat.st_size
                if index and total_bytes > MAX_CACHE_BYTES:
                    path.unlink()

    def _get_path(self, key: object) -> Path:
        return self._directory / hashlib.sha256(repr((key, describe_installation())).encode()).hexdigest()
