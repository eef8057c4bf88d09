import array

import cv2
import numpy as np
import pytest
from ros_graph import FRAME_ID, FRAME_PERIOD, FRAME_RATE, STAGE_NODES, encoder, get_message_class

from symtrack_ros.nodes.ros import COMPRESSED_IMAGE_TYPE
from symtrack_ros.results import Status

INVALID_IMAGES = {
    "empty": ("0x0", {"width": 0, "height": 0, "step": 0, "data": array.array("B")}),
    "one pixel": ("1x1", {"width": 1, "height": 1, "step": 3, "data": array.array("B", [1, 2, 3])}),
    "truncated": ("truncated", {"data": array.array("B", bytes(1000))}),
    "unknown encoding": ("unknown encoding 'purple8'", {"encoding": "purple8"}),
    "too large": (
        "8200x32",
        {"width": 8200, "height": 32, "step": 24600, "data": array.array("B", bytes(787200))},
    ),
}


@pytest.mark.parametrize("name", INVALID_IMAGES)
def test_an_invalid_image_is_reported_and_skipped(harness, name):
    diagnostic, fields = INVALID_IMAGES[name]

    def send_invalid_image():
        message = harness.build_image_message()
        for field, value in fields.items():
            setattr(message, field, value)
        harness.image_publisher.publish(message)

    harness.assert_fault_recovery("proposal_node", diagnostic, send_invalid_image)
    harness.wait_for_diagnostic("dbn_node", diagnostic)


def test_compressed_images_are_tracked_and_corrupt_ones_are_skipped(harness):
    publisher = harness.create_publisher(COMPRESSED_IMAGE_TYPE, "image/compressed")

    def send_compressed(image=None, byte_count=None):
        harness.stamp += FRAME_PERIOD
        jpeg = cv2.imencode(".jpg", harness.get_next_image() if image is None else image)[1]
        data = array.array("B", jpeg.tobytes()[:byte_count])
        header = encoder.encode_header(harness.stamp, FRAME_ID)
        publisher.publish(get_message_class(COMPRESSED_IMAGE_TYPE)(header=header, format="jpeg", data=data))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "send_image", send_compressed)
        harness.wait_for_connection()
        harness.assert_fault_recovery("proposal_node", "corrupt", lambda: send_compressed(byte_count=300))
    harness.wait_for_connection()
    harness.repeat_until(
        harness.process_image,
        lambda: not publisher.get_subscription_count(),
        "the nodes to unsubscribe from image/compressed",
    )
    harness.node.destroy_publisher(publisher)


@pytest.mark.parametrize("diagnostic", ["dark", "frozen"])
def test_a_dark_or_frozen_image_sets_the_blind_flag(harness, diagnostic):
    harness.assert_tracking()
    image = np.zeros((320, 320, 3), np.uint8) if diagnostic == "dark" else harness.get_next_image()
    for _ in range(FRAME_RATE * 2 // 3):
        harness.process_image(image)
    harness.wait_until(lambda: harness.has_results(["skeletons"]), "the last skeletons")
    for topic in ("skeletons", "upper_bodies"):
        assert Status.BLIND in harness.received[topic][-1].status
        assert not harness.received[topic][-1].people
        assert diagnostic in harness.received[topic][-1].reason
    for node in STAGE_NODES:
        harness.wait_for_diagnostic(node, diagnostic)
    harness.assert_tracking()


def test_tracking_continues_across_resolution_changes_up_to_4k(harness):
    harness.assert_tracking()
    harness.assert_tracking(lambda image: cv2.resize(image, None, fx=1.5, fy=1.5), scale=1.5)
    harness.process_image(cv2.resize(harness.get_next_image(), (3840, 2160)))
    assert harness.received["proposals"][-1].width == 3840
    harness.assert_tracking()
