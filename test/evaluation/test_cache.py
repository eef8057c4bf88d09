import os
import pickle
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
from synthetic_walk import build_candidates, build_proposals, compute_pose

from symtrack_ros.caching import disk_cache
from symtrack_ros.config import Settings, override_settings
from symtrack_ros.evaluation import cache
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Proposals

PROPOSALS = [Proposals(1, 64, 48, "body14"), None]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "user_cache_path", lambda _: tmp_path / "cache")
    (tmp_path / "clip.avi").write_bytes(b"one")
    source = Source(tmp_path / "clip.avi")
    cache.ProposalCache(source, Settings()).store(PROPOSALS)
    return source


def test_only_upstream_settings_invalidate_an_entry(source):
    assert (
        cache.ProposalCache(source, override_settings(Settings(), {"tracker.exclusion": False})).load()
        == PROPOSALS
    )
    for overrides in ({"lag": 0}, {"rotate": 90}, {"proposals.flow": not Settings().proposals.flow}):
        assert cache.ProposalCache(source, override_settings(Settings(), overrides)).load() is None
    assert cache.ProposalCache(replace(source, fps=10), Settings()).load() is None


def test_an_entry_keeps_the_probability(source):
    entry = cache.ProposalCache(source, Settings())
    entry.store([build_proposals(replace(build_candidates(compute_pose(0), 0), probability=0.25))])
    assert entry.load()[0].people[0].probability == 0.25


def test_the_3d_input_and_its_settings_are_part_of_the_key(source):
    assert cache.ProposalCache(source, override_settings(Settings(), {"upper_body.expiry": 2})).load()
    settings = override_settings(Settings(), {"upper_body.depth_noise": 0.01})
    assert cache.ProposalCache(source, settings).load() is None
    path = source.path
    for fields in ({"right": path}, {"depth": path}, {"calibration": (path,)}, {"skew": 0}):
        assert cache.ProposalCache(replace(source, **fields), Settings()).load() is None


def test_changed_content_with_same_size_and_mtime_invalidates_an_entry(source):
    stat = source.path.stat()
    source.path.write_bytes(b"two")
    os.utime(source.path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert cache.ProposalCache(source, Settings()).load() is None


def test_least_recently_used_entry_is_evicted_beyond_the_size_limit(source, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_CACHE_BYTES", len(pickle.dumps(PROPOSALS)))
    (old_path,) = (source.path.parent / "cache" / "proposals").iterdir()
    os.utime(old_path, (0, 0))
    new_entry = cache.ProposalCache(replace(source, fps=10), Settings())
    new_entry.store(PROPOSALS)
    assert not old_path.exists() and new_entry.load() == PROPOSALS


@pytest.mark.parametrize("mode", ["mono", "stereo", "depth"])
def test_proposal_stage_reads_no_setting_outside_the_key(data, mode):
    sections = dict.fromkeys(cache.DOWNSTREAM_SECTIONS)
    sections["upper_body"] = SimpleNamespace(**Settings().upper_body.model_dump(include=cache.RIG_SETTINGS))
    stage = ProposalStage(Settings().model_copy(update=sections))
    frames = islice(find_clips([Source(data / "rendered/wave_head")], mode)[0].source.open().frames, 4)
    assert [len(stage.update(frame).people) for frame in frames][-1] == 1
