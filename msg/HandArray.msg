# All hands in one image, published without lag.

std_msgs/Header header  # the image's stamp; the frame is `target_frame` if that is set, else the image's
Status status
Hand[] hands
