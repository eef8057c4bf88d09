import math

import pytest
from builders import build_coco, build_person, build_skeletons, move_joints, save_labels

from symtrack_ros.caching import disk_cache
from symtrack_ros.config import Settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation import tuning
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.evaluation.metrics import score_skeletons
from symtrack_ros.io.sources import Source


def test_objective_penalizes_a_double_count(tmp_path):
    counts = score_skeletons(
        save_labels(tmp_path, build_coco(1)), build_skeletons(build_person(move_joints(right_knee=(20, 0))))
    )
    assert tuning.compute_objective(counts) == pytest.approx(100 * (11 - 2) / 12)


def test_search_reaches_the_maximum_and_keeps_insensitive_settings():
    initial = override_settings(Settings(), {"tracker.occlusion_cost": 1, "tracker.motion_weight": 0})

    def compute_objective(settings):
        tracker = settings.tracker
        return -10 * abs(math.log(tracker.occlusion_cost / 5.6)) - 9 * abs(tracker.motion_weight - 0.4)

    *_, best = tuning.search_settings(initial, tuning.resolve_search_keys(initial), compute_objective)
    assert best == override_settings(initial, {"tracker.occlusion_cost": 5.6, "tracker.motion_weight": 0.4})


def test_only_float_settings_of_the_stages_can_be_searched():
    with pytest.raises(InputError, match="'lag' cannot be searched"):
        tuning.resolve_search_keys(Settings(), ["lag"])


@pytest.mark.parametrize("foreground", [False, True])
def test_default_search_has_foreground_weight_only_with_foreground_enabled(foreground):
    settings, key = (
        override_settings(Settings(), {"proposals.foreground": foreground}),
        "tracker.foreground_weight",
    )
    assert (key in tuning.resolve_search_keys(settings)) == foreground
    assert tuning.resolve_search_keys(settings, [key]) == [key]


def test_a_section_stands_for_its_main_settings():
    keys = tuning.resolve_search_keys(Settings(), ["upper_body", "people", "upper_body.inflation"])
    assert {"upper_body.inflation", "people.keep_strength"} < set(keys) and len(keys) == len(set(keys))


def test_tuning_the_dbn_repairs_a_bad_setting(data, monkeypatch, tmp_path):
    monkeypatch.setattr(disk_cache, "user_cache_path", lambda _: tmp_path)
    initial, keys = override_settings(Settings(), {"upper_body.seen_spread": 0.3}), ["upper_body.seen_spread"]
    clip = tuning.load_tuning_clip(initial, *find_clips([Source(data / "mocap" / "kv02_lp")]))

    def compute_objective(settings):
        return tuning.compute_objective(tuning.score_settings(settings, "limbs", keys, clip))

    assert next(tuning.search_settings(initial, keys, compute_objective)).upper_body.seen_spread < 0.3
