"""Settings of the upper-body DBN. Lengths are metric, independent of the person's size in the image."""

from typing import Literal

from symtrack_ros.config.fields import Section, define_setting


class UpperBodySettings(Section):
    occlusion_nodes: bool = define_setting(True, "Down-weight occluded parts; disable only for comparison.")
    images: Literal["auto", "raw", "rectified"] = define_setting(
        "auto", "Whether images have CameraInfo's distortion; auto tests stereo and assumes raw for RGB-D."
    )

    # Time
    expiry: float = define_setting(1.0, "Timeout for a person without candidates.", "s", 0.05, 3600)
    depth_expiry: float = define_setting(0.5, "Timeout for 3D without measured depth.", "s", 0.05, 10)
    history: float = define_setting(1.0, "Maximum delay of proposals and skeletons.", "s", 0.05, 5)

    # Anatomy (equations 1 to 3 and 8)
    stature_spread: float = define_setting(0.12, "Standard deviation of body size.", "fraction", 0.001, 1)
    ratio_spread: float = define_setting(
        0.06, "Standard deviation of part length ratios.", "fraction", 0.001, 1
    )
    asymmetry: float = define_setting(0.004, "Left/right length standard deviation (C1, C2).", "m", 0.0001, 1)
    link_slack: float = define_setting(0.006, "Tolerance of arm lengths in 3D.", "m", 0.001, 1)
    link_slack_2d: float = define_setting(0.05, "Tolerance above an arm's length in 2D.", "m", 0.001, 1)
    link_time: float = define_setting(0.06, "Correlation time of the link constraints.", "s", 0.001, 10)
    length_memory: float = define_setting(60.0, "Time constant of estimated lengths.", "s", 0.1, 3600)
    scale_memory: float = define_setting(0.15, "Half-life of the proposals' size and depths.", "s", 0.001, 10)

    # Motion (equation 7)
    body_agility: float = define_setting(0.9, "Velocity noise of the whole body over 1 s.", "m/s", 0.01, 20)
    torso_agility: float = define_setting(0.3, "Head and torso velocity noise over 1 s.", "m/s", 0.01, 20)
    arm_agility: float = define_setting(1.5, "Elbow and wrist velocity noise over 1 s.", "m/s", 0.01, 20)
    depth_agility: float = define_setting(
        0.6, "Factor on velocity noise along the optical axis.", "", 0.01, 10
    )
    swerve: float = define_setting(1.5, "Velocity noise per unit of a part's speed.", "", 0, 20)
    creep: float = define_setting(0.03, "Drift of a point from its template over 1 s.", "m", 0.001, 1)
    limb_memory: float = define_setting(0.14, "Time constant of a part's velocity (eta).", "s", 0.01, 100)
    body_memory: float = define_setting(3.0, "Time constant of the body's velocity.", "s", 0.01, 100)
    smooth_time: float = define_setting(
        0.075, "Frame interval above which velocities predict poorly.", "s", 0.001, 10
    )
    start_speed: float = define_setting(0.8, "Initial velocity standard deviation.", "m/s", 0.01, 10)

    # Template trackers
    image_noise: float = define_setting(3.0, "Image noise.", "gray levels", 0.1, 50)
    match_sharpness: float = define_setting(4.0, "Log-odds against twice the minimum SSD.", "", 0.1, 50)
    template_cell: float = define_setting(0.016, "Cell size of a 13-cell template.", "m", 0.002, 0.1)
    template_spread: float = define_setting(0.4, "Factor on a match's standard deviation.", "", 0.01, 10)
    template_slip: float = define_setting(0.05, "Noise floor of a template's velocity.", "m/s", 0.001, 5)
    template_doubt: float = define_setting(0.3, "Confidence penalty on a match's residual.", "", 0, 10)
    hidden_trust: float = define_setting(0.02, "Confidence factor of an occluded template.", "", 0, 1)
    lost_speed: float = define_setting(2.5, "Velocity noise of a lost template.", "m/s", 0.1, 20)
    body_speed: float = define_setting(
        4.0, "Unexpected speed up to which the trunk is searched.", "m/s", 0, 20
    )
    rematch: float = define_setting(0.025, "Correction above which templates are rematched.", "m", 0, 1)

    # Occlusion (equation 4)
    occluded_spread: float = define_setting(
        6.0, "Factor on an occluded head's noise (root of k0).", "", 1, 100
    )
    head_reach: float = define_setting(0.125, "Head radius for occlusion by a forearm (MO).", "m", 0.01, 1)
    occlusion_edge: float = define_setting(0.012, "Width of a capsule's soft edge.", "m", 0.001, 1)
    occlusion_gap: float = define_setting(0.06, "Minimum depth separation for occlusion.", "m", 0.001, 1)
    occlusion_memory: float = define_setting(0.03, "Time constant of nodes O1 and O2.", "s", 0.001, 10)

    # Proposals
    seen_spread: float = define_setting(0.017, "Position noise of a visible candidate.", "m", 0.001, 1)
    guess_spread: float = define_setting(0.06, "Position noise of an occluded candidate.", "m", 0.001, 1)
    skipped_spread: float = define_setting(
        0.2, "Drift from which a rejected candidate applies.", "m", 0.001, 10
    )
    proposal_trust: float = define_setting(0.9, "Inlier probability of a selected candidate.", "", 0.01, 1)
    lost_spread: float = define_setting(0.1, "Position noise of an outlier candidate.", "m", 0.001, 2)
    jump: float = define_setting(0.5, "Fraction of a large innovation added to the covariance.", "", 0, 2)
    continuity: float = define_setting(0.6, "Weight of the prediction in candidate selection.", "", 0, 100)
    skip_cost: float = define_setting(8.0, "Cost of a joint without a candidate.", "", 0, 1000)
    exclusion_radius: float = define_setting(0.045, "Radius of left/right mutual exclusion.", "m", 0, 1)
    mirror_cost: float = define_setting(4.0, "Cost of swapping the proposals' sides.", "", 0, 1000)
    mirror_time: float = define_setting(0.2, "Delay of a left/right swap without the tracker.", "s", 0, 60)
    side_margin: float = define_setting(0.15, "Margin for adopting the tracker's sides.", "m", 0.001, 10)

    # Stereo and depth
    stereo_cell: float = define_setting(0.009, "Cell size of a 17-cell stereo window.", "m", 0.002, 0.1)
    stereo_spread: float = define_setting(0.2, "Factor on a stereo match's standard deviation.", "", 0.01, 10)
    stereo_outline: float = define_setting(
        0.015, "Depth bias of a stereo match on a limb's outline.", "m", 0, 1
    )
    stereo_doubt: float = define_setting(0.8, "Confidence penalty on a stereo match's residual.", "", 0, 10)
    stereo_ratio: float = define_setting(
        0.45, "Maximum ratio of best to mean stereo cost.", "fraction", 0.01, 9
    )
    disparity_noise: float = define_setting(0.08, "Noise floor of a disparity.", "px", 0.001, 5)
    disparity_bias: float = define_setting(0.1, "Disparity error due to calibration.", "px", 0, 5)
    depth_noise: float = define_setting(0.003, "Depth image noise at 1 m; quadratic in depth.", "m", 0, 1)
    skin_spread: float = define_setting(
        0.3, "Standard deviation of skin-to-joint depth.", "fraction", 0.01, 2
    )
    slant_gain: float = define_setting(
        0.7, "Growth of skin-to-joint depth on a limb seen end-on.", "fraction", 0, 10
    )
    slant_spread: float = define_setting(
        2.5, "Stereo noise on a limb seen end-on, over its radius.", "", 0, 10
    )
    slant_doubt: float = define_setting(
        0.5, "Probability that stereo reads the wrong end of such a limb.", "", 0, 1
    )
    range_trust: float = define_setting(0.9, "Inlier probability of a depth measurement.", "", 0.01, 1)
    range_lost: float = define_setting(0.5, "Noise of an outlier depth measurement.", "m", 0.01, 10)
    occluder_prior: float = define_setting(
        0.05, "Probability that a visible site's depth is an occluder's.", "", 0.001, 0.9
    )
    occluder_memory: float = define_setting(
        0.5, "Time constant of an occluder found by depth.", "s", 0.001, 10
    )
    length_spread: float = define_setting(
        0.03, "Noise of the distance between two visible joints.", "m", 0.005, 1
    )
    measured_above: float = define_setting(
        0.7, "Minimum probability that a measured depth is the joint's.", "", 0.5, 1
    )
    relief_gain: float = define_setting(0.3, "Factor on the proposals' relative depth.", "", 0, 10)
    relief_spread: float = define_setting(0.15, "Relative depth noise at initialization.", "m", 0.01, 10)
    relief_noise: float = define_setting(0.11, "Relative depth noise per frame.", "m", 0.01, 10)
    relief_gate: float = define_setting(0.15, "Relative depth conflict that lets a part flip.", "m", 0, 10)
    relief_jump: float = define_setting(1.5, "Depth noise added so that a part can flip.", "fraction", 0, 10)
    max_misalignment: float = define_setting(
        2.0, "Maximum row offset of a valid stereo calibration.", "px", 0.1, 50
    )

    # Output
    lateral_floor: float = define_setting(0.012, "Minimum published lateral standard deviation.", "m", 0, 1)
    hidden_floor: float = define_setting(0.025, "Addition to lateral_floor for an occluded joint.", "m", 0, 1)
    ambiguous_above: float = define_setting(
        0.09, "Scatter of candidates above which it is published.", "m", 0, 10
    )
    inferred_floor: float = define_setting(
        0.08, "Added standard deviation of a wrist without depth.", "m", 0, 1
    )
    inferred_time: float = define_setting(
        0.3, "Time constant with which inferred_floor applies.", "s", 0.001, 100
    )
    depth_floor: float = define_setting(0.015, "Minimum published depth standard deviation.", "m", 0, 1)
    inflation: float = define_setting(1.5, "Factor on standard deviations, for correlated errors.", "", 1, 10)
    clear_above: float = define_setting(0.4, "Minimum probability of a visible site.", "", 0, 1)
    seen_within: float = define_setting(0.08, "Maximum standard deviation of a visible joint.", "m", 0.01, 10)
    max_spread: float = define_setting(0.6, "Maximum standard deviation of a usable estimate.", "m", 0.01, 10)
