# Candidate part locations of all people in one image, and amendments to the candidates of earlier images.

std_msgs/Header header  # of the image
Status status
uint32 width            # px
uint32 height           # px
string skeleton         # name of the part tree, such as body14
Proposal[] people
Proposal[] amendments   # each replaces or adds the proposal with its id, at its own earlier stamp
