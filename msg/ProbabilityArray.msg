# For each id of the proposals, the probability that it is a person. It is published when it changes.

std_msgs/Header header  # of the image
uint64[] ids
float64[] probabilities
