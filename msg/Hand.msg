# One hand. 3D is in the frame of the header, and NaN where it is unknown.

# Values of `side`: the person's own
uint8 LEFT=0
uint8 RIGHT=1

# Values of `shape`
uint8 SHAPE_OTHER=0  # such as holding something, or hidden
uint8 SHAPE_OPEN=1
uint8 SHAPE_CLOSED=2
uint8 SHAPE_POINTING=3

uint64 id           # the hand's own, never reused
uint64 person_id    # its owner's id on the other topics; 0 for none
uint8 side
uint8 state         # Joint.VISIBLE, or Joint.OCCLUDED for a prediction
float64 confidence  # that a hand of this side is at `xy`, 0 to 1
uint8 shape

# 21 points in MediaPipe's order: the wrist, then four from the base to the tip of each finger, from the thumb on
float64[42] xy      # px, row-major 21x2; pixel centers are at integer coordinates
uint8[21] hidden    # 1 if behind the hand itself or something else, or outside the image
uint8 depth_source  # UpperBodyJoint.DEPTH_ABSENT, DEPTH_MEASURED or DEPTH_INFERRED
float64[63] xyz     # m, row-major 21x3

geometry_msgs/PoseWithCovariance palm  # mean of points 0, 5, 9, 13, 17; x to the middle finger, z out of the palm
geometry_msgs/Vector3 palm_normal      # that z; it and the orientation are known without 3D too
geometry_msgs/Vector3 palm_velocity    # m/s; relative to `fixed_frame` if that is set, else to the header's
float64 pinch_distance                 # m from the thumb's tip to the index finger's

# The pointing ray: NaN unless `shape` is SHAPE_POINTING and there is 3D
geometry_msgs/Point pointing_origin       # the index fingertip
geometry_msgs/Vector3 pointing_direction  # unit vector
float64 pointing_std                      # rad: the root mean square angle to the true direction
