"""Settings of whole bodies: 3D from one camera, capsules and the point cloud."""

from symtrack_ros.config.fields import Section, define_setting


class BodySettings(Section):
    stature: float = define_setting(1.7, "A person's height, unless it is measured.", "m", 0.4, 2.4)
    stature_std: float = define_setting(0.06, "Standard deviation of stature.", "fraction", 0, 1)
    use_floor: bool = define_setting(True, "Measure the height from the floor; false if it is not level.")
    floor_std: float = define_setting(0.03, "Error of the floor's height in TF.", "m", 0.001, 1)
    capsule_stds: float = define_setting(2.0, "Standard deviations by which capsules are grown.", "", 0, 10)
    cloud_spacing: float = define_setting(0.05, "Distance between points of people_cloud.", "m", 0.01, 1)
