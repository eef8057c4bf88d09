"""Settings of the part proposals. Lengths in `body` are fractions of the person's upright length."""

from symtrack_ros.config.fields import Section, define_setting


class ProposalSettings(Section):
    candidates: int = define_setting(
        5, "Candidates per part passed to the tracker.", "", 2, 16, tunable=False
    )
    merge_radius: float = define_setting(0.028, "Radius for merging candidates.", "body", 0, 0.2)
    side_weight: float = define_setting(
        0.4, "Weight of the left/right classifier's logits.", "", 0, 5, tunable=False
    )
    side_change_cost: float = define_setting(
        0.5, "Cost of a part and its parent using opposite sides' maps.", "log", 0, 20, tunable=False
    )
    limb_change_cost: float = define_setting(
        0.15, "Side change cost at a limb's link to the torso.", "log", 0, 20, tunable=False
    )
    bone_stiffness: float = define_setting(
        0.45, "Stiffness of the bone-length springs.", "", 0, 10, tunable=False
    )
    flow: bool = define_setting(True, "Propagate candidates both ways by Lucas-Kanade.")
    flow_margin: float = define_setting(
        4.0, "Maximum score deficit of a propagated candidate.", "log", 0, 100
    )
    flow_cost: float = define_setting(0.7, "Score penalty per step of optical flow.", "log", 0, 20)
    flow_residual: float = define_setting(
        20.0, "Flow patch residual per unit of cost.", "gray levels", 0.1, 255
    )
    foreground: bool = define_setting(
        False, "Favor candidates that differ from a background model.", tunable=False
    )
    background_sigma: float = define_setting(
        18.0, "Background noise sigma (equation 14).", "gray levels", 1, 255
    )
    background_rate: float = define_setting(
        30.0, "Update rate of the background median.", "gray levels/s", 0, 1000
    )
    background_settling: float = define_setting(
        0.3, "Delay of the foreground term after camera motion.", "s", 0, 60
    )
    camera_motion: float = define_setting(
        0.3, "Fraction of changed background edges that means camera motion.", "", 0, 1
    )
