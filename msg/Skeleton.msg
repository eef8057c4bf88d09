# One person's whole body in the image.

# Indices into `joints`, here and in UpperBody
uint8 HEAD=0  # midway between the ears
uint8 NECK=1  # midway between the shoulders
uint8 LEFT_SHOULDER=2
uint8 RIGHT_SHOULDER=3
uint8 LEFT_ELBOW=4
uint8 RIGHT_ELBOW=5
uint8 LEFT_WRIST=6
uint8 RIGHT_WRIST=7
uint8 LEFT_HIP=8
uint8 RIGHT_HIP=9
uint8 LEFT_KNEE=10
uint8 RIGHT_KNEE=11
uint8 LEFT_ANKLE=12
uint8 RIGHT_ANKLE=13

uint64 id       # the same on every topic, and never reused for another person
Joint[] joints  # later releases may append joints
