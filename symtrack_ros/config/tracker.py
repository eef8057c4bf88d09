"""Settings of the sliding-window tracker. Lengths in `body` are fractions of the person's upright length."""

from symtrack_ros.config.fields import Section, define_setting


class TrackerSettings(Section):
    exclusion: bool = define_setting(True, "Forbid left and right to share a location.")
    exclusion_radius: float = define_setting(0.035, "Radius of left/right mutual exclusion.", "body", 0, 0.5)
    conditioning: bool = define_setting(True, "Condition each part on its tracked parent (equation 9).")
    subtree_weight: float = define_setting(1.0, "Weight of a part's descendants in its score.", "", 0, 20)
    foreground_weight: float = define_setting(0.2, "Weight of the foreground term.", "", 0, 10)
    motion_weight: float = define_setting(1.1, "Weight of the constant-velocity term.", "", 0, 10)
    occlusion_cost: float = define_setting(3.8, "Cost per frame of the occlusion state.", "log", 0, 50)
    visibility_weight: float = define_setting(0.9, "Weight of visibility in the occlusion cost.", "", 0, 10)
    onset_cost: float = define_setting(1.3, "Cost of entering or leaving the occlusion state.", "log", 0, 50)
    position_noise: float = define_setting(0.02, "Position noise of a candidate.", "body", 0.001, 1)
    acceleration: float = define_setting(
        20.0, "Typical torso-relative limb acceleration.", "body/s²", 0, 1000
    )
    speed: float = define_setting(0.5, "Typical torso-relative limb speed.", "body/s", 0, 100)
    smoothing_time: float = define_setting(0.055, "Time scale of the smoothing spline.", "s", 0.0001, 1)
    guess_weight: float = define_setting(0.15, "Spline weight of a gap's best candidate.", "", 0.00001, 1)
    guess_time: float = define_setting(
        0.04, "Time constant of drift to an open gap's best candidate.", "s", 0.01, 100
    )
    guess_reach: float = define_setting(0.11, "Gating radius for a gap's best candidate.", "body", 0.001, 10)
    recovery: float = define_setting(
        0.25, "Accumulated evidence that overrides the published sides.", "log·s", 0.01, 1000
    )
    visible_above: float = define_setting(0.5, "Minimum probability of a visible joint.", "", 0, 1)
    visibility_time: float = define_setting(0.04, "Time constant of visibility smoothing.", "s", 0.001, 2)
    bounds: int = define_setting(15, "Branch-and-bound cases per pair before HiGHS is used.", "", 1, 1000)
    solver_iterations: int = define_setting(
        20000, "Simplex iteration limit per pair; beyond it the status is inexact.", "", 0, 10**9
    )
