"""Images, video, bags, calibration, labels and records, without ROS."""
