import pytest

from symtrack_ros.config import Settings, format_parameter_file, list_settings, load, override_settings
from symtrack_ros.errors import InputError


def test_settings_round_trip_through_a_parameter_file(tmp_path):
    settings = override_settings(
        Settings(), {"model_dir": 'a: "b" # ü', "tracker.guess_weight": 1e-5, "rotate": 90}
    )
    (tmp_path / "p.yaml").write_text(format_parameter_file(settings), encoding="utf-8")
    assert load(tmp_path / "p.yaml") == settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "lag: 2\r\ntracker:\r\n  exclusion: no\r\n",
        "lag: '2'\ntracker.exclusion: False",
        "/tracker_node:\n ros__parameters:\n  use_sim_time: true\n  lag: 2\n  tracker: {exclusion: off}",
    ],
)
def test_yaml_variants_load_identically(tmp_path, text, encoding):
    (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
    assert load(tmp_path / "p.yaml") == load(None, ["lag=2", "tracker.exclusion = false"])


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("lagg=3", "unknown setting 'lagg'; did you mean 'lag'"),
        ("exclusion=false", "did you mean 'tracker.exclusion'"),
        ("lag=-1", "lag is '-1'.*allowed: 0 to"),
        ("tracker.speed=nan", "tracker.speed is 'nan'"),
        ("rotate=45", "rotate is '45'"),
        ("lag", "takes key=value"),
    ],
)
def test_invalid_assignment_error_gives_the_setting(assignment, message):
    with pytest.raises(InputError, match=message):
        load(None, [assignment])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lag: [", "p.yaml"),
        ("- 1", "expected lines"),
        ("lag:", "lag is empty"),
        ("trackr:", "unknown setting 'trackr'"),
        ("tracker.speed: .nan", "tracker.speed is nan: input should be a finite number"),
        ("a: &a {b: *a}", "recursive"),
        ("a: {ros__parameters: {lag: 1}}\nb: {ros__parameters: {lag: 2}}", "both 1 and 2"),
    ],
)
def test_invalid_file_error_is_one_line(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        load(tmp_path / "p.yaml")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "text",
    ["", "fixed_frame:", 'fixed_frame: ""', "tracker:\n  # speed: 1", "/**:\n  ros__parameters:", "/**:"],
)
def test_empty_values_and_sections_leave_the_defaults(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    assert load(tmp_path / "p.yaml") == Settings()


@pytest.mark.parametrize(("value", "expected"), [("", ""), ('""', ""), ("''", ""), ('"map"', "map")])
def test_an_assignment_may_be_empty_or_quoted(value, expected):
    assert load(None, ["fixed_frame=odom", f"fixed_frame={value}"]).fixed_frame == expected


def test_every_numeric_default_is_within_its_range():
    numbers = [
        item for item in list_settings(Settings()) if type(item.value) in (int, float) and not item.choices
    ]
    assert [item.name for item in numbers if not item.low <= item.value <= item.high] == []


def test_repeated_sections_are_merged_and_the_last_value_wins(tmp_path, caplog):
    block = "/**:\n  ros__parameters:\n    lag: {}\n    tracker: {{{}}}\n"
    (tmp_path / "p.yaml").write_text(block.format(1, "speed: 2") + block.format(3, "exclusion: no"))
    settings = load(tmp_path / "p.yaml")
    assert (settings.lag, settings.tracker.speed, settings.tracker.exclusion) == (3, 2, False)
    assert caplog.messages == ["YAML line 7 replaces an earlier value of 'lag'"]
