"""Settings of the hand stage."""

from symtrack_ros.config.fields import Section, define_setting


class HandSettings(Section):
    enabled: bool = define_setting(False, "Track hands; --hands and hands:=true set it.", tunable=False)
    max_hands: int = define_setting(8, "Maximum number of tracked hands.", "", 1, 64)
    run_rate: float = define_setting(15.0, "Mean rate of network runs for each two hands.", "Hz", 1, 1000)
    min_palm_length: float = define_setting(
        12.0, "Palm length below which no hand is searched.", "px", 1, 1000
    )
    detection_threshold: float = define_setting(0.5, "Minimum score of the palm detector.", "", 0.05, 1)
    start_presence: float = define_setting(0.85, "Minimum score of a new hand without an arm.", "", 0, 1)
    keep_presence: float = define_setting(
        0.4, "Minimum score of a tracked hand; a new one on an arm needs the mean of both.", "", 0, 1
    )
    hidden_time: float = define_setting(0.2, "Time for which a hidden hand is published.", "s", 0, 1)
