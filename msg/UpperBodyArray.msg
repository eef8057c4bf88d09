# The upper bodies of all people in one image, published without lag.

std_msgs/Header header  # of the image; of the left image in stereo
Status status
UpperBody[] people
