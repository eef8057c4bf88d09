# One joint of an upper body or a body. 3D is in the frame of the header, and NaN where the depth is absent.

# Values of `depth_source`
uint8 DEPTH_ABSENT=0
uint8 DEPTH_MEASURED=1
uint8 DEPTH_INFERRED=2  # from the body model; the covariance grows

string name                  # such as left_wrist; left is the person's left
uint8 state                  # Joint.UNKNOWN, VISIBLE, OCCLUDED or OUTSIDE
float64 unseen               # s since the joint was last visible

float64 x                    # px; pixel centers are at integer coordinates
float64 y                    # px
float64[2] pixel_velocity    # px/s
float64[4] pixel_covariance  # px^2, row-major 2x2

uint8 depth_source
geometry_msgs/Point position    # m
geometry_msgs/Vector3 velocity  # m/s; relative to `fixed_frame` where that is set
float64[9] covariance           # of the position: m^2, row-major 3x3
