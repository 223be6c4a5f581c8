"""What the nodes tell other ROS software of their state."""

import time

import numpy as np
import pytest
from client import ERROR, LATCHED, OK, WARN
from lidar_link import LidarLink, standing
from messages import rigid, tf
from offline import SECOND
from rcl_interfaces.msg import Log
from tf2_msgs.msg import TFMessage


def test_silence_is_an_error_within_ten_periods(ros, drive):
    lidar, scans = LidarLink(ros), standing(drive[0])
    for _ in range(2):
        assert lidar.status_while_playing(scans, lambda status: int(status["processed"]) > 6)["level"] == OK
        lidar.send(*next(scans))
        died = time.time_ns()
        status = ros.status("odometry_node", lambda status: status["level"] != OK)
        assert status["level"] == ERROR and "nothing has arrived" in status["message"]
        assert status["stamp"] - died < SECOND


def test_a_lasting_loss_of_tracking_is_an_error(ros, drive):
    lidar, (stamp, points) = LidarLink(ros), drive[0]
    scans, blinded = standing(drive[0]), np.full(100, np.nan, points.dtype)
    lidar.send(stamp, points)
    # Just after a report, so that the next is a second away, and the loss must get one of its own.
    reported = lidar.status_while_playing(scans, lambda status: status["level"] == OK)["stamp"]
    status = lidar.status_while_playing(((stamp, blinded) for stamp, _ in scans), lambda status: status["level"] > WARN)
    assert status["level"] == ERROR and "tracking has been lost" in status["message"]
    assert status["stamp"] - reported < SECOND
    assert lidar.status_while_playing(scans, lambda status: status["level"] == OK)["lost"] == "false"


@pytest.mark.parametrize(
    ("parameters", "link", "warning"),
    [
        ({}, ("base_link", "lidar"), "`lidar` already has the parent `base_link`"),
        ({"node": "slam_node"}, ("world", "odom"), "`odom` already has the parent `world`"),
        ({"base_frame": "base_link"}, ("base_link", "lidar"), None),
        ({"invert_tf": True}, ("base_link", "lidar"), None),
    ],
)
def test_a_second_parent_in_tf_is_warned_of(ros, drive, parameters, link, warning):
    lidar = LidarLink(ros, **parameters)
    ros.publisher(TFMessage, "/tf_static", LATCHED).publish(tf(0, *link, rigid((1, 0, 0))))
    status = lidar.status_while_playing(standing(drive[0]), lambda status: int(status["processed"]) > 3)
    if warning:
        assert status["level"] == WARN and warning in status["message"] and "publish_tf" in status["message"]
    else:
        assert status["level"] == OK
    assert lidar.process.log.count("already has the parent") == bool(warning)


@pytest.mark.parametrize(
    ("arguments", "levels"), [([], {20, 30}), (["--log-level", "warn"], {30}), (["--disable-rosout-logs"], set())]
)
def test_the_log_reaches_rosout(ros, drive, arguments, levels):
    log = ros.listen(Log, "/rosout", LATCHED)
    lidar = LidarLink(ros, *arguments)
    lidar.send(drive[0][0], drive[0][1][:0])
    ros.wait(lambda: "tracking is lost" in lidar.process.log)
    if not levels:
        assert f"{ros.namespace}/odometry_node" not in ros.publishing_nodes("/rosout")
        return

    def own():
        return [line for line in log if line.name == f"{ros.namespace[1:]}.odometry_node"]

    ros.wait(lambda: any("tracking is lost" in line.msg for line in own()))
    assert {line.level for line in own()} - {Log.ERROR} == levels
    assert len({(line.stamp.sec, line.stamp.nanosec) for line in own()}) == len(own())
    ros.wait(lambda: all(line.msg in lidar.process.log for line in own()))
