"""Reading and writing ROS bags, without ROS."""
