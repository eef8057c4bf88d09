# The skeletons of all people in one image, published once, with a delay of `lag` frames.

std_msgs/Header header  # of the image
Status status
Skeleton[] people
