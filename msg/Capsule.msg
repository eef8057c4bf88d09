# The points within `radius` of a segment.

string name                # such as head or left_hand
geometry_msgs/Point start  # m
geometry_msgs/Point end    # m
float64 radius             # m, with `margin`
float64 margin             # m: the part of the radius that covers the uncertainty of the joints
