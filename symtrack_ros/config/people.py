"""Settings of person search, track confirmation and re-identification."""

from symtrack_ros.config.fields import Section, define_setting


class PeopleSettings(Section):
    follow_runs: int = define_setting(2, "Maximum network runs per frame for tracked people.", "", 1, 32)
    look_interval: float = define_setting(
        0.06, "Interval of a person's network runs; optical flow fills the gaps.", "s", 0, 1
    )
    flow_tolerance: float = define_setting(
        0.028, "Flow error above which the network runs on every frame.", "body", 0, 10
    )
    search_runs: int = define_setting(4, "Maximum network runs per frame with nobody tracked.", "", 1, 32)
    search_burst: int = define_setting(36, "Initial search budget in network runs.", "", 1, 1000)
    search_rate: float = define_setting(2.0, "Search runs per tracked person.", "Hz", 0, 1000)
    idle_search_rate: float = define_setting(10.0, "Search runs with nobody tracked.", "Hz", 0.1, 1000)
    missing_search_rate: float = define_setting(
        15.0, "Extra search runs after a track is lost inside the image.", "Hz", 0, 1000
    )
    detector_rate: float = define_setting(
        3.0, "Limit on mean detector runs; doubled while nobody is tracked well.", "Hz", 0.1, 100
    )
    detection_threshold: float = define_setting(0.15, "Minimum detector score.", "", 0.01, 1, tunable=False)
    try_strength: float = define_setting(0.02, "Minimum strength of a tentative track.", "", 0, 1)
    moving_strength: float = define_setting(
        0.35, "Strength on two frames that confirms a moving person.", "", 0, 1
    )
    still_strength: float = define_setting(
        0.97, "Strength on two frames that confirms a static person.", "", 0, 1
    )
    instant_strength: float = define_setting(0.998, "Strength that confirms a track in one frame.", "", 0, 1)
    keep_strength: float = define_setting(0.02, "Minimum strength of a visible person.", "", 0, 1)
    lasting_strength: float = define_setting(0.1, "Minimum 0.5 s mean strength of a track.", "", 0, 1)
    tries: int = define_setting(5, "Maximum observations of a tentative track.", "", 2, 30)
    duplicate_distance: float = define_setting(0.07, "Distance below which poses are merged.", "body", 0, 1)
    hidden_time: float = define_setting(1.0, "Timeout for publishing an occluded person.", "s", 0, 10)
    memory_time: float = define_setting(5.0, "Timeout for re-identifying a lost person.", "s", 0, 60)
    lost_time: float = define_setting(10.0, "Duration of LOST if the person is not found.", "s", 0, 3600)
    walking_speed: float = define_setting(1.0, "Growth of a lost person's matching radius.", "body/s", 0, 10)
    same_colours: float = define_setting(
        32.0, "Maximum clothing color difference for re-identification.", "gray levels", 0, 255
    )
    other_colours: float = define_setting(
        45.0, "Clothing color change that indicates a different person.", "gray levels", 0, 255
    )
    mirror: bool = define_setting(True, "Mirror every other crop, so that errors average out.")
