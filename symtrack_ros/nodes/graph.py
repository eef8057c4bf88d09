"""The executables and their topic remappings, for the launch files and `symtrack live`.

`ros2 launch` imports this module with the system's Python, so it uses the standard library only.
"""

from collections.abc import Mapping
from dataclasses import dataclass

DEFAULT_NAMESPACE = "/symtrack"
STAGE_NODES = ("proposal_node", "tracker_node", "dbn_node")
COMBINED_EXECUTABLE = "symtrack_nodes"  # STAGE_NODES in one process
HAND_NODE, HRI_NODE = "hand_node", "hri_node"
NODES_BY_EXECUTABLE = {name: (name,) for name in (*STAGE_NODES, HAND_NODE, HRI_NODE)} | {
    COMBINED_EXECUTABLE: STAGE_NODES
}

CAMERA_INFO_TOPICS = {
    "image": "camera_info",
    "right/image": "right/camera_info",
    "depth/image": "depth/camera_info",
}
"""By image topic."""

COLOR_TRANSPORTS = ("compressed", "zstd")  # topic suffixes, in order of preference
DEPTH_TRANSPORTS = ("compressedDepth", "zstd", "compressed")

RESPAWN_DELAY = 1.0  # s
EXIT_CONFIGURATION_ERROR = 2
"""The exit status of a node whose settings, weights or dependencies are invalid. It is not respawned."""


@dataclass(frozen=True)
class NodeGraph:
    namespace: str = DEFAULT_NAMESPACE
    one_process: bool = False
    hri: bool = False
    hands: bool = False  # always in a process of its own, so that it holds no lock of the DBN's interpreter

    @property
    def executables(self) -> tuple[str, ...]:
        stages = (COMBINED_EXECUTABLE,) if self.one_process else STAGE_NODES
        return (*stages, *[HAND_NODE] * self.hands, *[HRI_NODE] * self.hri)


def build_remappings(camera_topics: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return (input topic, absolute camera topic) for each non-empty value of `camera_topics`.

    A calibration topic defaults to `camera_info` in the namespace of its image topic.
    """
    remappings = {source: "/" + target.strip("/") for source, target in camera_topics.items() if target}
    for image_topic, info_topic in CAMERA_INFO_TOPICS.items():
        if image_topic in remappings:
            base_topic, _, suffix = remappings[image_topic].rpartition("/")
            raw_topic = base_topic if suffix in DEPTH_TRANSPORTS else remappings[image_topic]
            remappings.setdefault(info_topic, f"{raw_topic.rpartition('/')[0]}/camera_info")
    return list(remappings.items())
