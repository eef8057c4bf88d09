"""skeletons and bodies -> the topics and TF frames of REP-155, for ROS4HRI."""

from typing import Any

from rclpy.publisher import Publisher

from symtrack_ros.arrays import Array
from symtrack_ros.io.messages import to_bodies, to_skeletons
from symtrack_ros.nodes import rep155
from symtrack_ros.nodes.image_decoder import create_decoder
from symtrack_ros.nodes.message_cache import MessageCache
from symtrack_ros.nodes.ros import (
    BODIES_TYPE,
    IMAGE_TYPE,
    SKELETONS_TYPE,
    TF_TYPE,
    advertise_topic,
    encoder,
    get_message_class,
)
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import (
    AdaptiveSubscription,
    ImageSubscription,
    NodeInput,
    SubscriptionOptions,
)
from symtrack_ros.results import Person, Skeletons

IDS_TYPE = "hri_msgs/msg/IdsList"
SKELETON_2D_TYPE = "hri_msgs/msg/Skeleton2D"
POINT_TYPE = "hri_msgs/msg/NormalizedPointOfInterest2D"
ROI_TYPE = "hri_msgs/msg/NormalizedRegionOfInterest2D"
BODY_TOPIC_TYPES = {"skeleton2d": SKELETON_2D_TYPE, "roi": ROI_TYPE, "cropped": IMAGE_TYPE}


class HriNode(StageNode):
    """Only converts messages, so `stage` stays None."""

    def __init__(self) -> None:
        super().__init__("hri_node", ())
        self._id_publisher = advertise_topic(self, IDS_TYPE, "/humans/bodies/tracked")
        self._tf_publisher = advertise_topic(self, TF_TYPE, "/tf", depth=100)
        self._decode_image = create_decoder(self.settings)
        self._image_cache = MessageCache(self.settings.lag)
        self._body_publishers: dict[str, dict[str, Publisher]] = {}  # by body id, then by topic

    def create_inputs(self) -> list[NodeInput]:
        on_skeletons, on_bodies = map(self.guard_callback, (self._on_skeletons, self._on_bodies))
        return [
            AdaptiveSubscription(self, "skeletons", [SKELETONS_TYPE], on_skeletons, SubscriptionOptions(10)),
            AdaptiveSubscription(self, "bodies", [BODIES_TYPE], on_bodies),
            ImageSubscription(
                self, "image", self.settings.nodes.transport, self._image_cache.add_message, depth=5
            ),
        ]

    def reset(self) -> None:
        self._update_tracked_bodies(Skeletons(self.get_clock().now().nanoseconds))

    def on_timer(self) -> None:
        if self._body_publishers and not self.inputs[0].is_receiving:
            self.reset()

    def _on_skeletons(self, message: Any) -> None:
        self.accept_stamp(message)
        skeletons = to_skeletons(message)
        self._update_tracked_bodies(skeletons)
        if (image_message := self._image_cache.pop_message(skeletons.stamp)) and skeletons.people:
            image = self._decode_image(image_message)
            for person in skeletons.people:
                self._publish_body(person, image, skeletons)
        self.record_output(skeletons.stamp, skeletons.status, 0.0)

    def _update_tracked_bodies(self, skeletons: Skeletons) -> None:
        """Publish the ids in `skeletons`, and keep per-body publishers for exactly those."""
        body_ids = [rep155.format_body_id(person.id) for person in skeletons.people]
        for body_id in set(self._body_publishers) - set(body_ids):
            for publisher in self._body_publishers.pop(body_id).values():
                self.destroy_publisher(publisher)
        for body_id in set(body_ids) - set(self._body_publishers):
            self._body_publishers[body_id] = {
                topic: advertise_topic(self, message_type, f"/humans/bodies/{body_id}/{topic}")
                for topic, message_type in BODY_TOPIC_TYPES.items()
            }
        header = encoder.encode_header(skeletons.stamp, skeletons.frame_id)
        self._id_publisher.publish(get_message_class(IDS_TYPE)(header=header, ids=body_ids))

    def _publish_body(self, person: Person, image: Array, skeletons: Skeletons) -> None:
        publishers = self._body_publishers[rep155.format_body_id(person.id)]
        header = encoder.encode_header(skeletons.stamp, skeletons.frame_id)
        height, width = image.shape[:2]
        rows = rep155.to_skeleton_2d(person, width, height).tolist()
        points = [get_message_class(POINT_TYPE)(x=x, y=y, c=confidence) for x, y, confidence in rows]
        publishers["skeleton2d"].publish(get_message_class(SKELETON_2D_TYPE)(header=header, skeleton=points))
        if (roi := rep155.compute_roi(person, width, height)) is not None:
            fields = dict(zip(("xmin", "ymin", "xmax", "ymax", "c"), roi.tolist(), strict=True))
            publishers["roi"].publish(get_message_class(ROI_TYPE)(header=header, **fields))
            if publishers["cropped"].get_subscription_count():
                crop = rep155.crop_image(image, roi)
                publishers["cropped"].publish(encoder.encode_image(crop, skeletons.stamp, skeletons.frame_id))

    def _on_bodies(self, message: Any) -> None:
        bodies = to_bodies(message)
        transforms = [row for body in bodies.people for row in rep155.build_transforms(body, bodies.frame_id)]
        if transforms:
            self._tf_publisher.publish(encoder.encode_transforms(transforms, bodies.stamp))


create_node = HriNode
