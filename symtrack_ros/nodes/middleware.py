"""Configures the DDS middleware through the environment, without overriding the user's settings."""

import re
from contextlib import suppress
from os import environ
from pathlib import Path

PROFILE_DIRECTORY = Path(__file__).parents[1] / "share" / "config"
PROFILE_VARIABLE, LEGACY_PROFILE_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
DEFAULT_PROFILE_NAMES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
TRANSPORT_VARIABLES = ("FASTDDS_BUILTIN_TRANSPORTS", "FASTDDS_ENVIRONMENT_FILE", "ROS2_EASY_MODE")
RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
SOCKET_BUFFER_LIMIT_PATH = Path("/proc/sys/net/core/rmem_max")
MIN_UDP_BUFFER_SIZE = 2 << 20  # bytes that receiving images through sockets requires


def restrict_discovery_to_localhost() -> None:
    """Keep the topics on this host, unless the user has selected another discovery range.

    ROS's setup scripts export ROS_LOCALHOST_ONLY=0 on Humble, and the range SUBNET on later distributions,
    so neither value shows a selection.
    """
    distribution = environ.get("ROS_DISTRO")
    default_range = "SUBNET" if distribution and distribution != "humble" else ""
    if environ.get(RANGE_VARIABLE, "") not in ("", default_range, "LOCALHOST", "OFF"):
        return
    is_fast_dds = "fastrtps" in (environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp")
    if is_fast_dds and environ.get("FASTDDS_BUILTIN_TRANSPORTS", "").startswith("SHM"):
        return  # already local, and rmw_fastrtps would add a UDP transport
    if distribution == "humble":  # it ignores RANGE_VARIABLE
        environ["ROS_LOCALHOST_ONLY"] = "1"
    elif environ.get(RANGE_VARIABLE) != "OFF":
        environ[RANGE_VARIABLE] = "LOCALHOST"


def select_dds_profile() -> None:
    """Select a Fast DDS profile for large images, unless the user has one. Other middleware ignores it."""
    has_variable = any(map(environ.get, (PROFILE_VARIABLE, LEGACY_PROFILE_VARIABLE)))
    if has_variable or any(Path(name).exists() for name in DEFAULT_PROFILE_NAMES):
        return
    # Kilted warns if both variables are set.
    variable = LEGACY_PROFILE_VARIABLE if _is_before_kilted() else PROFILE_VARIABLE
    environ[variable] = str(PROFILE_DIRECTORY / _get_profile_name())


def _get_profile_name() -> str:
    """A transport in a profile is used in addition to the user's, and is exempt from their restrictions."""
    if _has_transport_selection():
        return "fastdds.xml"
    if not _has_large_socket_buffers():
        return "fastdds_shm.xml"
    if environ.get("ROS_LOCALHOST_ONLY") == "1" and _is_before_kilted():  # Kilted removed the variable
        return "fastdds_loopback.xml"
    return "fastdds_udp.xml"  # the transports of every discovery range, with a larger buffer


def _has_transport_selection() -> bool:
    """A discovery server with a TCP or IPv6 address selects that transport."""
    has_server_transport = re.search(r"TCP|\[|::", environ.get("ROS_DISCOVERY_SERVER", ""))
    return bool(has_server_transport) or any(map(environ.get, TRANSPORT_VARIABLES))


def _has_large_socket_buffers() -> bool:
    with suppress(OSError):
        return int(SOCKET_BUFFER_LIMIT_PATH.read_text()) >= MIN_UDP_BUFFER_SIZE
    return False


def _is_before_kilted() -> bool:
    """The wheels of `make setup` are Jazzy, and set no ROS_DISTRO."""
    return environ.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy")
