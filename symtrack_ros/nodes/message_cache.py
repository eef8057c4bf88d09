"""A topic's recent messages, to match by stamp with results that arrive `lag` frames later."""

from collections import deque
from typing import Any

from symtrack_ros.io.messages import get_stamp

MAX_FRAMES_IN_FLIGHT = 30  # in addition to the lag


class MessageCache:
    def __init__(self, lag: int) -> None:
        # `lag` counts processed frames only; the factor allows for skipped ones.
        self._messages: deque[Any] = deque(maxlen=3 * lag + MAX_FRAMES_IN_FLIGHT)

    def add_message(self, message: Any) -> None:
        self._messages.append(message)

    def pop_message(self, stamp: int) -> Any | None:
        """Remove and return the message with `stamp`, discarding earlier ones. Return None if absent."""
        if not any(get_stamp(message) == stamp for message in self._messages):
            return None
        while get_stamp(message := self._messages.popleft()) != stamp:
            pass
        return message

    def clear_messages(self) -> None:
        self._messages.clear()
