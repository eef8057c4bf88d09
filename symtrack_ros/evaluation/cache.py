"""A disk cache of proposals, keyed by everything that they depend on."""

from pathlib import Path

from symtrack_ros.appearance import registry
from symtrack_ros.caching.disk_cache import DiskCache
from symtrack_ros.caching.fingerprints import hash_files
from symtrack_ros.config import Settings, override_settings
from symtrack_ros.io.sources import Source
from symtrack_ros.people.pictures import RIG_SETTINGS
from symtrack_ros.results import Proposals

# These have no effect on proposals, except RIG_SETTINGS.
DOWNSTREAM_SECTIONS = {"tracker", "upper_body", "bodies", "hands", "nodes"}


class ProposalCache:
    """The entry of one input. Its key covers the input's bytes, the settings and the weights."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._cache = DiskCache("proposals")
        paths = *source.list_paths(), *settings.list_paths(with_models=False)  # the provenance hashes those
        self._key = (
            [path and _hash_input(path) for path in paths],
            source.skew,
            source.fps,
            source.depth_scale,
            source.topics,
            settings.model_dump(exclude=DOWNSTREAM_SECTIONS),
            settings.upper_body.model_dump(include=RIG_SETTINGS),
            registry.get_provenance(override_settings(settings, {"hands.enabled": False})),
        )

    def load(self) -> list[Proposals | None] | None:
        """Return one item per input frame (None for a dropped frame), or None on a cache miss."""
        return self._cache.load_value(self._key)

    def store(self, proposals: list[Proposals | None]) -> None:
        self._cache.store_value(self._key, proposals)
        self._cache.evict_entries()


def _hash_input(path: Path) -> str:
    """labels.json is skipped, so that editing it does not invalidate an entry."""
    files = path.iterdir() if path.is_dir() else [path]
    return hash_files(file for file in files if file.name != "labels.json")
