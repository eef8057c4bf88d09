# One person's whole body. 3D is in the frame of the header, and NaN where it is unknown.

# Values of `posture`
uint8 POSTURE_UNKNOWN=0
uint8 POSTURE_STANDING=1
uint8 POSTURE_SITTING=2
uint8 POSTURE_LYING=3

uint64 id                # the same on every topic, and never reused for another person
float64 probability      # that this is a person; NaN if unknown
UpperBodyJoint[] joints  # Skeleton.HEAD to Skeleton.RIGHT_ANKLE; later releases may append joints

geometry_msgs/Pose pelvis              # between the hips: x forward, y left, z toward the head (REP-155)
geometry_msgs/Vector3 pelvis_velocity  # m/s; relative to `fixed_frame` if that is set, else to the header's
Bone[] bones
uint8 posture

Capsule[] capsules  # together they enclose the body; empty without 3D
float64 distance    # m from the frame's origin to the nearest capsule: 0 inside one, NaN without 3D
