"""Feeds a `FrameLocator` from /robot_description, and from TF once that is needed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from symtrack_ros.io.frame_locator import DESCRIPTION_TOPIC, FrameLocator, RobotFrames
from symtrack_ros.io.messages import to_transforms
from symtrack_ros.nodes.ros import STRING_TYPE, TF_TYPE, get_message_class, run_pending_callbacks
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import AdaptiveSubscription, SubscriptionOptions
from symtrack_ros.nodes.watchdog import watchdog

TF_QUEUE_DEPTH = 100


class RobotSubscriber:
    """One input of a node, which stands for all three topics. `on_tf` is called after each TF message."""

    def __init__(
        self, node: StageNode, frames: RobotFrames, on_tf: Callable[[], None] = lambda: None
    ) -> None:
        self._node, self._on_transforms = node, on_tf
        with watchdog.allow_loading():
            self.locator = FrameLocator(frames)
        if self.locator.needs_tf:
            get_message_class(TF_TYPE)  # raises at startup if tf2_msgs is missing
        self._description_inputs: list[AdaptiveSubscription] = []
        self._tf_inputs: list[AdaptiveSubscription] = []
        if frames.takes_description_topic:
            callback, options = node.guard_callback(self._on_description), SubscriptionOptions(1, True, True)
            self._description_inputs = [
                AdaptiveSubscription(node, DESCRIPTION_TOPIC, [STRING_TYPE], callback, options)
            ]
        for topic, is_static in (("/tf", False), ("/tf_static", True)):
            callback = node.guard_callback(partial(self._on_tf, is_static))
            options = SubscriptionOptions(TF_QUEUE_DEPTH, latched=is_static)
            self._tf_inputs.append(AdaptiveSubscription(node, topic, [TF_TYPE], callback, options))

    def update(self) -> None:
        for subscription in self._description_inputs + (self._tf_inputs if self.locator.needs_tf else []):
            subscription.update()

    def close(self) -> None:
        for subscription in self._description_inputs + self._tf_inputs:
            subscription.close()

    def take_pending_transforms(self) -> None:
        """Empty the queue of /tf, which fills while a network runs."""
        for subscription in self._node.subscriptions if self.locator.needs_tf else ():
            if subscription.topic_name == self._tf_inputs[0].topic:
                run_pending_callbacks(subscription)

    def _on_description(self, message: Any) -> None:
        get_message_class(TF_TYPE)
        with watchdog.allow_loading():
            self.locator.set_description(message.data)

    def _on_tf(self, is_static: bool, message: Any) -> None:
        self.locator.transforms.add_transforms(to_transforms(message), is_static)
        self._on_transforms()
