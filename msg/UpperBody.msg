# One person's head, shoulders and arms.

uint64 id                     # the same on every topic, and never reused for another person
UpperBodyJoint[] joints       # Skeleton.HEAD to Skeleton.RIGHT_WRIST; later releases may append joints
geometry_msgs/Vector3 facing  # unit vector out of the chest, NaN if unknown
string[] head_occluded_by     # any of left_forearm, right_forearm
