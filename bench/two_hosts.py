"""Measures the nodes across a lossy link between two network namespaces. Needs root, iproute2 and nftables.

sudo .venv/bin/python bench/two_hosts.py ../shared/data/rendered/reach_table

The nodes run on one host, and a consumer on the other. Nothing outside the two namespaces is changed.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from tabulate import tabulate

from symtrack_ros.nodes import graph, middleware
from symtrack_ros.nodes.live.supervisor import build_node_command, set_parent_death_signal

ADDRESSES = ("10.77.0.1", "10.77.0.2")  # of the nodes' host, and of the other
SYSCTL_SCRIPT = "sysctl -qw net.ipv4.ipfrag_time=3 net.ipv4.ipfrag_high_thresh=134217728"
PEER_COMMAND = (sys.executable, str(Path(__file__).with_name("two_hosts_peer.py")))


@dataclass(frozen=True)
class Trial:
    camera: str  # remote, or local: on the nodes' host
    remedy: str  # none, profile: fastdds_lossy.xml in the camera, or sysctl: SYSCTL_SCRIPT on the nodes' host
    transport: str
    mode: str
    reliability: str  # of the camera's publishers and the consumer's subscriptions


TRIALS = [
    Trial(*row, mode, reliability)
    for row in (
        *product(["remote"], ["none", "profile", "sysctl"], ["raw", "compressed"]),
        ("local", "none", "raw"),
    )
    for mode, reliability in product(["mono", "depth"], ["reliable", "best_effort"])
]


class Host:
    """A network namespace with its own /dev/shm, which exists until `stack` is closed."""

    def __init__(self, stack: ExitStack, peer_address: str) -> None:
        self._stack = stack
        self._variables = {middleware.RANGE_VARIABLE: "LOCALHOST", "ROS_STATIC_PEERS": peer_address}
        script = "mount -t tmpfs shm /dev/shm && ip link set lo up && echo && exec sleep infinity"
        command = ["unshare", "--net", "--mount", "sh", "-c", script]
        process = stack.enter_context(_run_process(command, stdout=subprocess.PIPE))
        if not process.stdout.readline():
            sys.exit("cannot create a network namespace: run as root")
        self.pid = process.pid
        self._prefix = ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={Path.cwd()}"]

    def run_script(self, script: str) -> None:
        subprocess.run([*self._prefix, "sh", "-ec", script], check=True)

    def start_process(self, command: list[str], profile_name: str = "", **options: Any) -> Any:
        environment = os.environ | self._variables
        if profile_name:
            environment[middleware.LEGACY_PROFILE_VARIABLE] = str(middleware.PROFILE_DIRECTORY / profile_name)
        return self._stack.enter_context(_run_process([*self._prefix, *command], env=environment, **options))


@contextmanager
def _run_process(command: list[str], **options: Any) -> Iterator[Any]:
    with subprocess.Popen(command, preexec_fn=set_parent_death_signal, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def connect_hosts(hosts: list[Host], loss: float) -> None:
    """Join `hosts` by a gigabit link that drops `loss` % of the Ethernet frames in each direction."""
    hosts[0].run_script(f"ip link add name eth0 type veth peer name eth0 netns {hosts[1].pid}")
    for host, address in zip(hosts, ADDRESSES, strict=True):
        host.run_script(f"""
            ip address add {address}/24 dev eth0
            ip link set eth0 gso_max_segs 1 up
            tc qdisc add dev eth0 root tbf rate 1gbit burst 128kb latency 20ms
            nft 'add table netdev link
                add chain netdev link input {{ type filter hook ingress device eth0 priority 0; }}
                add rule netdev link input numgen random mod 10000 < {round(100 * loss)} drop'
        """)
    for host in hosts:  # Fast DDS ignores an interface that is not running when the process starts
        host.run_script("until ip link show eth0 | grep -q 'state UP'; do sleep 0.05; done")


def run_trial(trial: Trial, directory: Path, loss: float, duration: float) -> dict[str, float]:
    with ExitStack() as stack:
        local, remote = hosts = [Host(stack, address) for address in reversed(ADDRESSES)]
        connect_hosts(hosts, loss)
        if trial.remedy == "sysctl":
            local.run_script(SYSCTL_SCRIPT)
        # With the range LOCALHOST, fastdds_udp.xml sends each datagram twice, which would hide lost results.
        local_profile = "fastdds_shm.xml" if trial.camera == "local" else ""
        nodes = [
            local.start_process(build_node_command(name, graph.DEFAULT_NAMESPACE), local_profile)
            for name in graph.STAGE_NODES
        ]
        camera = [*PEER_COMMAND, "camera", trial.reliability, str(directory), trial.mode, trial.transport]
        if trial.camera == "local":
            local.start_process(camera, local_profile)
        else:
            remote.start_process(camera, "fastdds_lossy.xml" if trial.remedy == "profile" else "")
        consumer = [*PEER_COMMAND, "consumer", trial.reliability, str(duration)]
        values = json.load(remote.start_process(consumer, stdout=subprocess.PIPE).stdout)
        return {**values, "exited nodes": sum(node.poll() is not None for node in nodes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="the directory of a rendered sequence")
    parser.add_argument("--loss", type=float, default=1, help="the percentage of lost Ethernet frames")
    parser.add_argument("--seconds", type=float, default=20, help="the duration of each trial")
    parser.add_argument("--only", nargs="+", default=[], help="run the trials that have all of these values")
    args = parser.parse_args()
    rows = []
    for trial in TRIALS:
        if set(args.only) <= set(asdict(trial).values()):
            rows.append(asdict(trial) | run_trial(trial, args.sequence, args.loss, args.seconds))
            print(rows[-1], file=sys.stderr)
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
