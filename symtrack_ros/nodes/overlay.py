"""The `overlay` topic. Its inputs are subscribed only while it has a subscriber."""

from contextlib import suppress

from rclpy.node import Node

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.messages import to_bodies, to_hands
from symtrack_ros.nodes.image_decoder import create_decoder
from symtrack_ros.nodes.message_cache import MessageCache
from symtrack_ros.nodes.ros import BODIES_TYPE, HANDS_TYPE, IMAGE_TYPE, advertise_topic, encoder
from symtrack_ros.nodes.subscriptions import (
    AdaptiveSubscription,
    ImageSubscription,
    NodeInput,
    SubscriptionOptions,
)
from symtrack_ros.results import Skeletons
from symtrack_ros.visualization.overlay import draw_overlay


class OverlayPublisher:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._decode_image = create_decoder(settings)
        self._publisher = advertise_topic(node, IMAGE_TYPE, "overlay", depth=1)
        self._image_cache, self._body_cache, self._hand_cache = (MessageCache(settings.lag) for _ in range(3))
        options = SubscriptionOptions(depth=5)
        self._inputs: list[NodeInput] = [
            ImageSubscription(
                node, "image", settings.nodes.transport, self._image_cache.add_message, depth=5
            ),
            AdaptiveSubscription(node, "bodies", [BODIES_TYPE], self._body_cache.add_message, options),
        ]
        if settings.hands.enabled:
            self._inputs.append(
                AdaptiveSubscription(node, "hands", [HANDS_TYPE], self._hand_cache.add_message, options)
            )

    def update_subscriptions(self) -> None:
        if self._publisher.get_subscription_count():
            for subscription in self._inputs:
                subscription.update()
        else:
            self.close()

    def publish_overlay(self, skeletons: Skeletons) -> None:
        image_message = self._image_cache.pop_message(skeletons.stamp)
        body_message = self._body_cache.pop_message(skeletons.stamp)
        hand_message = self._hand_cache.pop_message(skeletons.stamp)
        if image_message:
            with suppress(InputError):  # the other nodes report an invalid image
                bodies = to_bodies(body_message).people if body_message else ()
                hands = to_hands(hand_message).hands if hand_message else ()
                overlay = draw_overlay(
                    self._decode_image(image_message), skeletons.people, bodies, skeletons.reason, hands
                )
                self._publisher.publish(encoder.encode_image(overlay, skeletons.stamp, skeletons.frame_id))

    def close(self) -> None:
        for subscription in self._inputs:
            subscription.close()
        for cache in (self._image_cache, self._body_cache, self._hand_cache):
            cache.clear_messages()
