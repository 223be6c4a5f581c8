"""Two tracks_nodes and a publisher on three hosts: network namespaces, joined by a bridge that leads nowhere else."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import shard_publisher
from client import TIMEOUT, Process, command


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@pytest.fixture
def hosts():
    """For each host, what to put before a command so that it runs there."""
    switch, *names = (f"scantrack-{os.getpid()}-{role}" for role in ("switch", "0", "1", "2"))
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", switch], check=False, capture_output=True).returncode
    ):
        pytest.skip("needs iproute2 and the right to make network namespaces")
    try:
        ip("-n", switch, "link", "add", "name", "hub", "up", "type", "bridge", "mcast_snooping", "0")
        for number, name in enumerate(names, 1):
            ip("netns", "add", name)
            ip("-n", switch, "link", "add", f"port{number}", "type", "veth", "peer", "name", "eth0", "netns", name)
            ip("-n", switch, "link", "set", f"port{number}", "master", "hub", "up")
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                ip("-n", name, "link", "set", device, "up")
            ip("-n", name, "route", "add", "224.0.0.0/4", "dev", "eth0")
        # The hosts share /dev/shm, so shared memory is turned off: the events have to cross the network.
        settings = ["ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "ROS_LOCALHOST_ONLY=0", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4"]
        settings = ["--unset=FASTRTPS_DEFAULT_PROFILES_FILE", *settings]
        yield [
            ["ip", "netns", "exec", name, "env", *settings, f"PYTHONPATH={os.pathsep.join(sys.path)}"] for name in names
        ]
    finally:
        for name in (switch, *names):
            subprocess.run(["ip", "netns", "delete", name], check=False, capture_output=True)


def test_every_event_is_answered_exactly_once(hosts, tmp_path):
    nodes = []
    try:
        for index in range(2):
            parameters = {"detector": "panda", "threads": 1, "shard.index": index, "shard.count": 2}
            names = ["-r", f"__node:=shard_{index}", "-r", f"tracks:=tracks_{index}"]
            line = command("tracks_node", *names, **parameters)
            nodes.append(Process([*hosts[index], *line], tmp_path / f"{index}.log"))
        line = [*hosts[2], sys.executable, shard_publisher.__file__, tmp_path]
        first, second = json.loads(subprocess.check_output(line, timeout=3 * TIMEOUT))
    finally:
        statuses = [node.interrupt() for node in nodes]
    assert sorted(first + second) == shard_publisher.STAMPS
    assert min(len(first), len(second)) >= 10
    assert first == sorted(first) and second == sorted(second)
    assert statuses == [0, 0]
