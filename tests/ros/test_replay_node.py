import time

import numpy as np
import pytest
from bag_writers import Cloud, Transform, write_mcap, write_rosbag1
from messages import matrix, points_of, rigid, stamp_of
from nav_msgs.msg import Odometry
from numpy.testing import assert_allclose, assert_array_equal
from offline import ROOT, SAMPLE, SECOND, write_folder
from offline import Odometry as OfflineOdometry
from rosgraph_msgs.msg import Clock
from scantrack_msgs.msg import TemplateCost, TrackArray
from sensor_msgs.msg import PointCloud2


def test_lock_step_loses_nothing_even_to_a_queue_of_one(ros, offline_imu_poses):
    answers = ros.listen(Odometry, "odom")
    replay = ros.run("replay_node", input=SAMPLE, rate=0.0, lock_step=True, subscribers=2)
    ros.start("odometry_node", queue_size=1)
    ros.meet_nodes()
    assert ros.status("replay_node")["published"] == "0"
    ros.listen(PointCloud2, "points")
    assert ros.exit_status(replay) == 0
    ros.wait(lambda: len(answers) == len(offline_imu_poses))
    assert_allclose([matrix(answer) for answer in answers], offline_imu_poses, atol=1e-6)


def test_a_folder_plays_at_its_rate_with_a_clock_and_past_a_damaged_scan(ros, drive, tmp_path):
    folder = write_folder(tmp_path / "it's: a #folder", drive[:6])
    (folder / "2.ply").write_bytes((folder / "2.ply").read_bytes()[:500])
    intact = drive[:2] + drive[3:6]
    # Replay starts once it knows of the clouds' subscription, so that one comes last.
    clock, clouds = ros.listen(Clock, "/clock"), ros.listen(PointCloud2, "points")
    started = time.monotonic()
    replay = ros.run("replay_node", input=folder, rate=0.25, clock=True, frame_id="os_sensor")
    ros.wait(lambda: len(clouds) == len(clock) == len(intact))
    assert time.monotonic() - started >= 2.0
    for message, tick, (stamp, points) in zip(clouds, clock, intact, strict=True):
        assert (stamp_of(message), message.header.frame_id, tick.clock) == (stamp, "os_sensor", message.header.stamp)
        assert_array_equal(points_of(message), points)
    assert replay.interrupt() == 0
    assert "2.ply" in replay.log


@pytest.mark.parametrize("write_bag", [write_mcap, write_rosbag1])
def test_a_looping_bag_brings_its_tf_and_gives_the_offline_poses(ros, drive, tmp_path, write_bag):
    half = np.sqrt(0.5)
    extrinsic = Transform(drive[0][0] + 100 * SECOND, "base_link", "lidar", (1.0, 0.0, 2.0), (0.0, 0.0, half, half))
    bag = write_bag(tmp_path, [*(Cloud(*scan) for scan in drive[:6]), extrinsic])
    expected = OfflineOdometry(bag, tmp_path / "out", "--base-frame", "base_link").poses
    assert not np.allclose(expected[-1], rigid(), atol=1)

    answers = ros.listen(Odometry, "odom")
    ros.start("odometry_node", base_frame="base_link", use_sim_time=True)
    ros.meet_nodes()
    replay = ros.run("replay_node", input=bag, rate=0.0, lock_step=True, loop=True, clock=True)
    ros.wait(lambda: len(answers) >= 12)
    assert replay.interrupt() == 0
    assert_allclose([matrix(answer) for answer in answers[:12]], [*expected] * 2, atol=1e-4)


def test_clusters_are_replayed_in_metres(ros):
    answers = ros.listen(TrackArray, "tracks")
    ros.start("tracks_node", detector="panda")
    ros.meet_nodes()
    replay = ros.run("replay_node", kind="clusters", input=ROOT / "data/tpc/events.csv", rate=0.0, lock_step=True)
    assert ros.exit_status(replay) == 0
    ros.wait(lambda: len(answers) == 8)
    assert all(answer.tracks and np.isfinite(answer.tracks[0].dedx) for answer in answers)


def test_patches_are_replayed(ros):
    answers = ros.listen(TemplateCost, "template_cost")
    ros.start("template_cost_node")
    ros.meet_nodes()
    assert ros.exit_status(ros.run("replay_node", kind="patches", input=ROOT / "data/patches")) == 0
    ros.wait(lambda: len(answers) == 3)
    assert [answer.best for answer in answers] == [7, 42, 19]


@pytest.mark.parametrize("count", [1, 11_000])
def test_tf_on_a_later_clock_holds_nothing_back(ros, drive, tmp_path, count):
    start, upright = drive[0][0], (0.0, 0.0, 0.0, 1.0)
    later = Transform(start + 10**7 * SECOND, "wheel_odom", "other", (0.0, 0.0, 0.0), upright, "/tf")
    mount = Transform(start + 10**7 * SECOND, "base_link", "mount", (0.5, 0.0, 0.0), upright)
    moving = [Transform(stamp, "mount", "lidar", (0.0, 0.0, 1.0), upright, "/tf") for stamp, _ in drive[:4]]
    messages = [later, mount, *moving] if count == 1 else [*moving, *[later] * count, mount]
    bag = write_mcap(tmp_path, [*messages, *(Cloud(*scan) for scan in drive[:3])])
    answers = ros.listen(Odometry, "odom")
    ros.start("odometry_node", base_frame="base_link")
    ros.meet_nodes()
    replay = ros.run("replay_node", input=bag, rate=0.0, lock_step=True)
    assert ros.exit_status(replay) == 0 and "no answer" not in replay.log
    ros.wait(lambda: len(answers) == 3)


def test_replay_waits_until_the_answering_node_has_replied(ros, drive, tmp_path):
    """A listener is there from the start, and the node only well after a fixed wait would have ended."""
    clouds = ros.listen(PointCloud2, "points")
    replay = ros.run("replay_node", input=write_folder(tmp_path / "scans", drive[:3]), rate=0.0, lock_step=True)
    ros.status("replay_node")
    assert not clouds
    ros.start("odometry_node")
    assert ros.exit_status(replay) == 0 and "going on" not in replay.log


def test_a_stray_stamp_is_not_sat_out(ros, drive, tmp_path):
    scans = [Cloud(stamp + (index == 1) * 3600 * SECOND, points) for index, (stamp, points) in enumerate(drive[:3])]
    clouds = ros.listen(PointCloud2, "points")
    replay = ros.run("replay_node", input=write_mcap(tmp_path, scans))
    ros.wait(lambda: len(clouds) == 3)
    assert replay.interrupt() == 0
