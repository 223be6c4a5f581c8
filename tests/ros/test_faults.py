"""odometry_node with what real drivers, bags and networks do."""

import array

import numpy as np
import pytest
from client import BEST_EFFORT, RELIABLE
from lidar_link import LidarLink, simulate
from messages import cloud, header, matrix, rigid, stamp_of, tf
from numpy.testing import assert_allclose
from offline import SECOND, recast
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage


def full_size(points):
    """The same scan as a 2 MB message."""
    fields = points.dtype.fields
    layout = {"names": list(fields), "formats": [dtype for dtype, _ in fields.values()], "itemsize": 480}
    return recast(points, np.dtype(layout))


def test_large_clouds_from_a_reliable_publisher_all_arrive(ros, drive, offline_poses):
    poses = LidarLink(ros).play((stamp, full_size(points)) for stamp, points in drive[:10])
    assert_allclose(poses, offline_poses[:10], atol=1e-6)


def test_the_subscription_follows_a_remapped_best_effort_publisher(ros, drive):
    lidar = LidarLink(ros, "-r", "points:=driver/cloud", topic="driver/cloud", qos=BEST_EFFORT)
    lidar.play((stamp, full_size(points)) for stamp, points in drive[:10])
    assert ros.status("odometry_node")["reliability"] == "best_effort"

    ros.node.destroy_publisher(lidar.publisher)
    lidar.publisher = ros.publisher(PointCloud2, "driver/cloud", RELIABLE)
    before = ros.status("odometry_node", lambda status: status["reliability"] == "reliable")
    lidar.play(drive[10:13])
    assert int(ros.status("odometry_node")["received"]) == int(before["received"]) + 3


def test_overload_keeps_the_newest_scan_and_counts_every_drop(ros, drive):
    lidar = LidarLink(ros, queue_size=1)
    for message in [cloud(stamp, points) for stamp, points in drive]:
        lidar.publisher.publish(message)
    ros.wait(lambda: lidar.odom and stamp_of(lidar.odom[-1]) == drive[-1][0])
    status = ros.status("odometry_node", lambda status: status["processed"] == str(len(lidar.odom)))
    assert int(status["received"]) == len(drive) == len(lidar.odom) + int(status["dropped"])
    assert int(status["dropped"]) > 0
    assert "dropping messages" in lidar.process.log


def test_a_looping_bag_gives_the_same_poses_again(ros, drive, offline_poses):
    lidar = LidarLink(ros)
    assert_allclose(lidar.play(drive[:8] * 2), [*offline_poses[:8]] * 2, atol=1e-6)


def test_a_gap_of_three_seconds_is_bridged(ros, tmp_path):
    scans, truth = simulate(tmp_path, "--scene", "street", "--speed", 1.5, "--rate", 5, "--scans", 40)
    poses = LidarLink(ros).play(scans[:20] + scans[35:])
    assert_allclose(poses[20:], truth[35:], atol=0.15)


def test_a_clock_that_is_set_back_does_not_move_the_pose(ros, drive, offline_poses):
    scans = drive[:15] + [(stamp - SECOND // 2, points) for stamp, points in drive[15:20]]
    assert_allclose(LidarLink(ros).play(scans), offline_poses[:20], atol=0.05)


def test_minutes_of_standstill_do_not_drift(ros, drive):
    start, points = drive[0]
    random, lidar = np.random.default_rng(0), LidarLink(ros)
    for seconds in range(180):
        noisy = points.copy()
        for axis in "xyz":
            noisy[axis] += random.normal(0, 0.01, len(points))
        answer = lidar.send(start + seconds * SECOND, noisy)
    assert_allclose(matrix(answer), np.eye(4), atol=0.02)


def test_simulated_time_stamps_the_diagnostics(ros, drive):
    lidar = LidarLink(ros, use_sim_time=True)
    assert stamp_of(lidar.send(*drive[0])) == drive[0][0], "a pose needs no /clock"
    ros.publisher(Clock, "/clock").publish(Clock(clock=header(1234 * SECOND, "").stamp))
    ros.wait(lambda: ros.reports and stamp_of(ros.reports[-1]) != 0)
    assert stamp_of(ros.reports[-1]) == 1234 * SECOND


MALFORMED = {
    "the data holds 100": {"data": array.array("B", bytes(100))},
    "the limit is": {"width": 2**32 - 1, "height": 2**32 - 1},
    "past point_step 0": {"point_step": 0},
    "no field `x`": {"fields": []},
}


@pytest.mark.parametrize("node", ["odometry_node", "slam_node"])
def test_malformed_messages_are_named_and_survived(ros, drive, offline_poses, node):
    lidar = LidarLink(ros, node=node)
    lidar.play(drive[:3])
    ros.publisher(TFMessage, "/tf", subscribers=2).publish(tf(0, "a", "b", rigid((np.nan, 0, 0))))
    for cause, changes in MALFORMED.items():
        message = cloud(*drive[3])
        for name, value in changes.items():
            setattr(message, name, value)
        lidar.publisher.publish(message)
        ros.wait(lambda cause=cause: cause in lidar.process.log)
    assert_allclose(lidar.play(drive[3:5]), offline_poses[3:5], atol=1e-6)
    assert ros.status(node)["rejected"] == str(len(MALFORMED))

    nothing = np.full(100, np.nan, drive[0][1].dtype)
    good, empty, all_nan = lidar.odom[-1], lidar.send(drive[5][0], nothing[:0]), lidar.send(drive[6][0], nothing)
    for predicted in (empty, all_nan):
        assert np.isfinite(matrix(predicted)).all() and np.isfinite(predicted.pose.covariance).all()
        assert predicted.pose.covariance[0] > 100 * good.pose.covariance[0]
    assert ros.status(node, lambda status: status["processed"] == "7")["converged"] == "false"
    assert_allclose(lidar.play(drive[7:9]), offline_poses[7:9], atol=0.1)
