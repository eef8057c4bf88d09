"""Writes frames to a bag, on the topics of a camera driver."""

from typing import Any

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import Frame
from symtrack_ros.io.bags.writer import BagWriter
from symtrack_ros.io.messages import MessageEncoder

_DEPTH_HEADER = np.zeros(12, np.uint8)  # of compressedDepth; 16-bit depth needs none of its parameters


def write_frame(bag: BagWriter, frame: Frame, compression: str) -> None:
    """The namespace is /camera for a mono or RGB-D camera, and /camera/left and /camera/right for stereo."""
    main_namespace = "/camera/left" if frame.right_camera else "/camera"
    streams = (
        (main_namespace, frame.image, frame.camera, frame.stamp),
        ("/camera/right", frame.right, frame.right_camera, frame.get_right_stamp()),
        ("/camera/depth", frame.depth, frame.depth_camera, frame.stamp),
    )
    for namespace, pixels, camera, stamp in streams:
        if pixels is None:
            continue
        if camera:
            camera_info = bag.encoder.encode_camera_info(camera, stamp)
            bag.write_message(f"{namespace}/camera_info", camera_info, stamp)
        transport, message = _encode_image(bag.encoder, pixels, stamp, frame.frame_id, compression)
        bag.write_message(f"{namespace}/image_raw{transport}", message, stamp)


def write_pose(bag: BagWriter, frame: Frame, fixed_frame: str, pose: Array) -> None:
    message = bag.encoder.encode_transforms([(fixed_frame, frame.frame_id, pose)], frame.stamp)
    bag.write_message("/tf", message, frame.stamp)


def _encode_image(
    encoder: MessageEncoder, pixels: Array, stamp: int, frame_id: str, compression: str
) -> tuple[str, Any]:
    """Return the topic's transport suffix and the message. Depth compression is always lossless."""
    if compression == "none" or pixels.dtype == np.float32:
        return "", encoder.encode_image(pixels, stamp, frame_id)
    message_class = encoder.get_class("sensor_msgs/msg/CompressedImage")
    header = encoder.encode_header(stamp, frame_id)
    if pixels.ndim == 3:
        data = cv2.imencode(f".{compression}", pixels)[1].ravel()
        return "/compressed", message_class(header, f"bgr8; {compression} compressed bgr8", data)
    data = np.concatenate([_DEPTH_HEADER, cv2.imencode(".png", pixels)[1].ravel()])
    return "/compressedDepth", message_class(header, "16UC1; compressedDepth png", data)
