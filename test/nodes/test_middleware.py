import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from symtrack_ros.nodes import middleware
from symtrack_ros.nodes.middleware import LEGACY_PROFILE_VARIABLE, PROFILE_VARIABLE, RANGE_VARIABLE

PARTICIPANT_SCRIPT = """
import psutil, rclpy
rclpy.init(args=[])
node = rclpy.create_node("participant")
print(*{udp.laddr.ip for udp in psutil.Process().net_connections("udp") if 7400 <= udp.laddr.port < 7650})
"""


@pytest.fixture
def environment_variables(monkeypatch, tmp_path):
    """An empty environment, on a host with large socket buffers."""
    monkeypatch.setattr(middleware, "environ", {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(middleware, "SOCKET_BUFFER_LIMIT_PATH", tmp_path / "rmem_max")
    middleware.SOCKET_BUFFER_LIMIT_PATH.write_text("4194304\n")
    return middleware.environ


def select_profile(environment_variables):
    """Return the selected profile's XML tree."""
    middleware.select_dds_profile()
    return ElementTree.parse(
        environment_variables.get(PROFILE_VARIABLE) or environment_variables[LEGACY_PROFILE_VARIABLE]
    )


@pytest.mark.parametrize("buffer_limit", ["212992", "4194304"])
@pytest.mark.parametrize(
    "variables",
    [
        {"FASTDDS_BUILTIN_TRANSPORTS": "SHM"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4", "ROS_LOCALHOST_ONLY": "1"},
        {"FASTDDS_ENVIRONMENT_FILE": "variables.json"},
        {"ROS2_EASY_MODE": "127.0.0.1", "ROS_DISTRO": "lyrical"},
        {"ROS_DISCOVERY_SERVER": "TCPv4:[127.0.0.1]:42100"},
    ],
)
def test_a_selected_transport_gets_only_larger_buffers(environment_variables, variables, buffer_limit):
    middleware.SOCKET_BUFFER_LIMIT_PATH.write_text(buffer_limit)
    environment_variables.update(variables)
    elements = select_profile(environment_variables).findall(".//{*}rtps/*")
    assert [element.tag.partition("}")[2] for element in elements] == ["listenSocketBufferSize", "builtin"]


@pytest.mark.parametrize("buffer_limit", ["212992", "4194304"])
def test_localhost_only_gets_no_transport_to_other_hosts(environment_variables, buffer_limit):
    middleware.SOCKET_BUFFER_LIMIT_PATH.write_text(buffer_limit)
    environment_variables.update(ROS_DISTRO="humble", ROS_LOCALHOST_ONLY="1")
    transports = select_profile(environment_variables).findall(".//{*}transport_descriptor")
    assert transports
    for transport in transports:
        addresses = [address.text for address in transport.findall("{*}interfaceWhiteList/{*}address")]
        assert transport.findtext("{*}type") == "SHM" or addresses == ["127.0.0.1"]


def test_the_loopback_profile_listens_only_on_loopback():
    if "fastrtps" not in pytest.importorskip("rclpy.utilities").get_rmw_implementation_identifier():
        pytest.skip("only Fast DDS reads the profile")
    profile = middleware.PROFILE_DIRECTORY / "fastdds_loopback.xml"
    variables = dict.fromkeys((PROFILE_VARIABLE, LEGACY_PROFILE_VARIABLE), str(profile))
    command = [sys.executable, "-c", PARTICIPANT_SCRIPT]
    output = subprocess.check_output(command, env=os.environ | variables | {"ROS_DOMAIN_ID": "0"}, text=True)
    assert output.split() == ["127.0.0.1"]


@pytest.mark.parametrize("variable", [PROFILE_VARIABLE, LEGACY_PROFILE_VARIABLE])
def test_a_profile_variable_is_kept(environment_variables, variable):
    environment_variables[variable] = "robot.xml"
    middleware.select_dds_profile()
    assert environment_variables == {variable: "robot.xml"}


@pytest.mark.parametrize("name", ["DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"])
def test_a_profile_in_the_working_directory_is_kept(environment_variables, name):
    Path(name).touch()
    middleware.select_dds_profile()
    assert not environment_variables


@pytest.mark.parametrize(
    ("variables", "expected_changes"),
    [
        ({}, {RANGE_VARIABLE: "LOCALHOST"}),
        ({"ROS_DISTRO": "jazzy", RANGE_VARIABLE: "SUBNET"}, {RANGE_VARIABLE: "LOCALHOST"}),  # setup.bash
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}, {"ROS_LOCALHOST_ONLY": "1"}),  # setup.bash
        ({"ROS_DISTRO": "humble", RANGE_VARIABLE: "LOCALHOST"}, {"ROS_LOCALHOST_ONLY": "1"}),
        ({"ROS_DISTRO": "humble", RANGE_VARIABLE: "SYSTEM_DEFAULT"}, {}),
        ({"ROS_DISTRO": "lyrical", RANGE_VARIABLE: "SYSTEM_DEFAULT"}, {}),
        ({RANGE_VARIABLE: "SUBNET"}, {}),
        ({RANGE_VARIABLE: "OFF"}, {}),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "SHM"}, {}),
        (
            {"FASTDDS_BUILTIN_TRANSPORTS": "SHM", "RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"},
            {RANGE_VARIABLE: "LOCALHOST"},
        ),
    ],
)
def test_playback_stays_on_localhost_unless_a_range_is_selected(
    environment_variables, variables, expected_changes
):
    environment_variables.update(variables)
    middleware.restrict_discovery_to_localhost()
    assert environment_variables == variables | expected_changes
