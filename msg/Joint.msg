# One joint of a skeleton.

# Values of `state`
uint8 UNKNOWN=0   # no usable estimate: the coordinates are NaN
uint8 VISIBLE=1
uint8 OCCLUDED=2  # the position is inferred
uint8 OUTSIDE=3   # outside the image

# Values of `occluder`
uint8 OCCLUDER_NONE=0    # the joint is not occluded
uint8 OCCLUDER_TWIN=1    # the same limb of the other side
uint8 OCCLUDER_BODY=2    # the torso, the head or another limb of the same person
uint8 OCCLUDER_PERSON=3  # another person
uint8 OCCLUDER_SCENE=4   # none of the above, such as furniture or a wall

string name         # such as left_wrist; left is the person's left
float64 x           # px; pixel centers are at integer coordinates
float64 y           # px
uint8 state
float64 confidence  # probability that the joint is within a tenth of the body length of x, y
uint8 occluder
uint8 depth_order   # rank by distance from the camera: 1 is nearest, 0 is unknown
