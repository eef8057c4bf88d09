"""Subscriptions that match the message type, QoS and image transport of their publishers."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from symtrack_ros.nodes.graph import COLOR_TRANSPORTS, DEPTH_TRANSPORTS
from symtrack_ros.nodes.ros import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE, get_message_class

MESSAGE_TIMEOUT = 1.0  # s without a message, after which a topic is no longer receiving
MATCH_DELAY = 0.5  # s between matching an image publisher and the first take: see `_DelayedCallbackGroup`
DISCOVERY_TIMEOUT = 4.0  # s within which a publisher that is already running is discovered
BEST_EFFORT_HINT = "its publisher is best effort, so large frames may be lost (docs/troubleshooting.md)"


@dataclass(frozen=True)
class SubscriptionOptions:
    depth: int = 1  # of the queue
    latched: bool = False  # also receive the history of transient-local publishers
    throttled: bool = False  # while receiving, poll only once per THROTTLE_PERIOD


class _DelayedCallbackGroup(ReentrantCallbackGroup):
    """Keeps a new image subscription out of the wait set until `start_time`, for a bug in Fast DDS.

    A new reader also receives fragments that the writer sends to other readers on its port: one in the same
    process, or a killed predecessor. The writer then matches it, and sends a GAP for the earlier samples.
    `StatefulReader::processGapMsg` frees an incomplete one, but leaves its pointer in the reader's queue, and
    a take loops on that pointer forever, holding the GIL. The next `depth` samples evict the pointer.
    """

    start_time = 0.0  # s, monotonic

    def can_execute(self, entity: Any) -> bool:
        return time.monotonic() >= self.start_time


class AdaptiveSubscription:
    """Subscribes to `topic` with the QoS of its publishers, and whichever of `message_types` they publish.

    It is reliable if all publishers are, because only then are the lost fragments of an image retransmitted.
    Only a volatile subscription matches every publisher, and only a transient-local one receives history, so
    `latched` uses both, and `callback` may receive a message twice.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        message_types: Sequence[str],
        callback: Callable[[Any], None],
        options: SubscriptionOptions | None = None,
    ) -> None:
        self._node, self._message_types, self._callback = node, message_types, callback
        self._options = options or SubscriptionOptions()
        self.topic = node.resolve_topic_name(topic)
        self._publishers: list[Any] = []  # TopicEndpointInfo
        self._subscription: Any = None
        self._history_subscription: Any = None  # transient-local
        self._profile: tuple[str, bool] | None = None  # message type and best effort, of `_subscription`
        self._last_message_time = self._discovery_time = self._last_query_time = -MESSAGE_TIMEOUT
        self._creation_time = 0.0  # of `_subscription`
        self._callback_group = _DelayedCallbackGroup()

    @property
    def has_publisher(self) -> bool:
        return bool(self._compatible_publishers)

    @property
    def is_receiving(self) -> bool:
        return time.monotonic() - self._last_message_time < MESSAGE_TIMEOUT

    @property
    def is_alive(self) -> bool:
        """Whether messages arrive, or the first publisher was discovered within MESSAGE_TIMEOUT."""
        return self.is_receiving or (
            self.has_publisher and time.monotonic() - self._discovery_time < MESSAGE_TIMEOUT
        )

    @property
    def fault(self) -> str:
        """The reason that no messages arrive, or an empty string."""
        if self.is_alive:
            return ""
        if not self._publishers:
            return f"no publisher on {self.topic}"
        if not self.has_publisher:
            return f"{self.topic} is a {self._publishers[0].topic_type}, not a {self._message_types[0]}"
        return f"nothing arrives on {self.topic}" + (f"; {BEST_EFFORT_HINT}" if self._is_best_effort else "")

    def query_publishers(self) -> None:
        """Query the ROS graph, unless the publisher count is unchanged and messages still arrive."""
        count = self._node.count_publishers(self.topic)
        if count != len(self._publishers) or (count and self._last_message_time < self._last_query_time):
            had_publisher = self.has_publisher
            self._publishers = self._node.get_publishers_info_by_topic(self.topic)
            if not had_publisher:
                self._discovery_time = time.monotonic()
        self._last_query_time = time.monotonic()

    def match_publishers(self) -> None:
        """Subscribe, or resubscribe if the type or QoS found by `query_publishers` has changed."""
        publishers = self._compatible_publishers
        message_type = publishers[-1].topic_type if publishers else self._message_types[0]
        profile = (message_type, self._is_best_effort)
        if profile != self._profile and (publishers or not self._profile):
            self.close()
            self._subscription = self._create_subscription(*profile, DurabilityPolicy.VOLATILE)
            self._profile, self._creation_time = profile, time.monotonic()
        if self._options.latched and not self._history_subscription:
            self._subscribe_to_history(message_type)
        if message_type in (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE):  # other messages are not fragmented
            match_time = max(self._creation_time, self._discovery_time) if publishers else math.inf
            latest_match_time = self._creation_time + DISCOVERY_TIMEOUT  # a later publisher has no history
            self._callback_group.start_time = min(match_time, latest_match_time) + MATCH_DELAY
        self._subscription.is_throttled = self._options.throttled if self.is_receiving else not publishers

    def update(self) -> None:
        self.query_publishers()
        self.match_publishers()

    def close(self) -> None:
        for subscription in filter(None, (self._subscription, self._history_subscription)):
            self._node.destroy_subscription(subscription)
        self._subscription = self._history_subscription = self._profile = None

    @property
    def _compatible_publishers(self) -> list[Any]:
        return [publisher for publisher in self._publishers if publisher.topic_type in self._message_types]

    @property
    def _is_best_effort(self) -> bool:
        reliabilities = (publisher.qos_profile.reliability for publisher in self._compatible_publishers)
        return ReliabilityPolicy.BEST_EFFORT in reliabilities

    def _subscribe_to_history(self, message_type: str) -> None:
        """Subscribe only if a publisher is transient-local: a volatile one would log the mismatch."""
        durability = DurabilityPolicy.TRANSIENT_LOCAL
        offers = [publisher.qos_profile for publisher in self._compatible_publishers]
        if reliabilities := {qos.reliability for qos in offers if qos.durability == durability}:
            is_best_effort = ReliabilityPolicy.RELIABLE not in reliabilities
            self._history_subscription = self._create_subscription(message_type, is_best_effort, durability)
            self._history_subscription.is_throttled = self._options.throttled

    def _create_subscription(self, message_type: str, is_best_effort: bool, durability: Any) -> Any:
        qos = QoSProfile(
            depth=self._options.depth,
            reliability=ReliabilityPolicy.BEST_EFFORT if is_best_effort else ReliabilityPolicy.RELIABLE,
            durability=durability,
        )
        # No warning of incompatible QoS: the next `update` corrects it.
        no_callbacks = SubscriptionEventCallbacks(use_default_callbacks=False)
        return self._node.create_subscription(
            get_message_class(message_type),
            self.topic,
            self._on_message,
            qos,
            callback_group=self._callback_group,
            event_callbacks=no_callbacks,
        )

    def _on_message(self, message: Any) -> None:
        self._last_message_time = time.monotonic()
        self._subscription.is_throttled = self._options.throttled
        self._callback(message)


class ImageSubscription:
    """Receives the raw image topic or else a compressed one, so that the driver encodes only if necessary."""

    def __init__(
        self, node: Node, topic: str, transport: str, callback: Callable[[Any], None], depth: int = 1
    ) -> None:
        suffixes = DEPTH_TRANSPORTS if topic.startswith("depth") else COLOR_TRANSPORTS
        transport_topics = [_resolve_transport_topic(node, topic, suffix) for suffix in suffixes]
        if node.resolve_topic_name(topic).endswith(suffixes) or transport == "raw":
            transport_topics = [topic]
        elif transport == "auto":
            transport_topics.insert(0, topic)
        self._callback = callback
        self._transports = [  # in order of preference
            AdaptiveSubscription(
                node,
                name,
                (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE) if name == topic else (COMPRESSED_IMAGE_TYPE,),
                partial(self._on_message, index),
                SubscriptionOptions(depth),
            )
            for index, name in enumerate(transport_topics)
        ]

    @property
    def topic(self) -> str:
        return self._active_transport.topic

    @property
    def is_receiving(self) -> bool:
        return self._active_transport.is_receiving

    @property
    def fault(self) -> str:
        return self._active_transport.fault

    def update(self) -> None:
        """Subscribe to the first transport, and to each published one unless a preferred one is alive."""
        is_preferred_alive = False
        for transport in self._transports:
            if not is_preferred_alive:
                transport.query_publishers()
            if transport is self._transports[0] or (transport.has_publisher and not is_preferred_alive):
                transport.match_publishers()
            else:
                transport.close()
            is_preferred_alive = is_preferred_alive or transport.is_alive

    def close(self) -> None:
        for transport in self._transports:
            transport.close()

    @property
    def _active_transport(self) -> AdaptiveSubscription:
        return max(self._transports, key=lambda transport: (transport.is_alive, transport.has_publisher))

    def _on_message(self, transport_index: int, message: Any) -> None:
        if not any(transport.is_receiving for transport in self._transports[:transport_index]):
            self._callback(message)


class NodeInput(Protocol):
    def update(self) -> None:
        """Match the publishers."""

    def close(self) -> None: ...


def _resolve_transport_topic(node: Node, topic: str, suffix: str) -> str:
    """`<topic>/<suffix>` follows the remapping of `topic`, unless it has a remapping of its own."""
    name = f"{topic}/{suffix}"
    is_remapped = node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)
    return name if is_remapped else f"{node.resolve_topic_name(topic)}/{suffix}"
