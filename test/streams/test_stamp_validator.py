import pytest
from synthetic_walk import to_stamp

from symtrack_ros.errors import InputError
from symtrack_ros.streams.stamp_validator import StampValidator


def validate_stamps(*seconds):
    validator, outcomes = StampValidator(), []
    for second in seconds:
        try:
            outcomes.append("restart" if validator.validate_stamp(to_stamp(second)) else "ok")
        except InputError as error:
            outcomes.append(str(error))
    return outcomes


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ((0, 0, 0.1, 30), ["ok", "zero", "ok", "ok"]),
        ((9, 9, 8.9, 8.95, 9.1), ["ok", "repeated", "out of order", "out of order", "ok"]),
        ((9, 1e6, 9.1, 0, 9.2), ["ok", "jumps", "ok", "zero", "ok"]),
        ((9, 1, 1.1, 1.2), ["ok", "jumps", "restart", "ok"]),
        ((9, 900, 900.1), ["ok", "jumps", "restart"]),
    ],
)
def test_outlier_stamp_is_rejected_and_confirmed_jump_restarts(seconds, expected):
    for outcome, expected_text in zip(validate_stamps(*seconds), expected, strict=True):
        assert expected_text in outcome
