# Conditions under which a frame's list of people is incomplete or degraded.
# Without BLIND, an empty list means that no person is in view. Later releases may add flags.

uint32 OK=0
uint32 BLIND=1    # people may be missing: the image or the proposals are unusable, or LOST with an empty list
uint32 CROWDED=2  # more people are in view than `max_people`, or more hands than `hands.max_hands`
uint32 NO_3D=4    # upper bodies are in 2D only, or one of the bodies or hands is
uint32 INEXACT=8  # the solver reached its iteration limit: the skeletons are feasible, not proven best
uint32 LOST=16    # a person has vanished inside the image, and has not been found again
uint32 NO_TRANSFORM=32  # TF does not give `target_frame`, so the list of bodies or hands is empty and BLIND

uint32 flags
string reason  # human-readable cause of BLIND or LOST, then after "; " that of NO_3D, if they are known
