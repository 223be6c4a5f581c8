import importlib.util
import os

import pytest
from offline import ROOT, SAMPLE, Odometry, read_sequence

# Whatever the shell says, these tests stay on this machine, and out of the usual domain.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
else:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config/fastdds.xml")


def pytest_pycollect_makemodule():
    if not importlib.util.find_spec("scantrack_msgs"):
        pytest.skip("needs ROS 2 and the nodes: run scripts/test, or source scripts/env")


@pytest.fixture
def ros(tmp_path, monkeypatch):
    from client import Client

    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros_home"))
    with Client(tmp_path) as client:
        yield client


@pytest.fixture(scope="session")
def drive():
    """The sample, as (stamp, points) pairs."""
    return read_sequence(SAMPLE)


@pytest.fixture(scope="session")
def offline_poses(tmp_path_factory):
    """By the lidar alone."""
    return Odometry(SAMPLE, tmp_path_factory.mktemp("offline"), "--imu", "off").poses


@pytest.fixture(scope="session")
def offline_imu_poses(tmp_path_factory):
    return Odometry(SAMPLE, tmp_path_factory.mktemp("offline")).poses
