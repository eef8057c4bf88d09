# The orientation of one bone. For a person who stands with hanging arms, x is forward, y left and z up.

string name                           # such as torso or left_forearm
geometry_msgs/Quaternion orientation  # in the frame of the header; NaN if unknown
