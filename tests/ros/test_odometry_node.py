"""What odometry_node publishes, and in which frames."""

import numpy as np
import pytest
from client import LATCHED, OK
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from lidar_link import LidarLink
from messages import (
    cloud,
    frame_pairs,
    header,
    links,
    matrix,
    points_of,
    pose_message,
    positions,
    rigid,
    stamp_of,
    tf,
    vector_of,
)
from nav_msgs.msg import Odometry, Path
from numpy.linalg import inv
from numpy.testing import assert_allclose
from offline import SAMPLE, SECOND, XYZ, read_kitti, recast
from scantrack_msgs.srv import SetPose
from scipy.linalg import logm
from scipy.spatial import KDTree
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

# Upside down, turned and off centre, so that no mistake in the algebra cancels.
BASE_FROM_LIDAR = rigid((1.2, -0.3, 1.7), (180, 10, 90))
# Voxels lie differently in a turned frame, which moves a pose by this much at most.
TURNED_TOLERANCE = 0.05


def in_base(sensor_poses):
    return BASE_FROM_LIDAR @ sensor_poses @ inv(BASE_FROM_LIDAR)


def corridor(seed):
    """Walls, floor and ceiling along x, with nothing that tells one place from another."""
    random = np.random.default_rng(seed)
    along, across = random.uniform(-15, 15, 8000), random.uniform(-2, 2, 8000)
    side, is_wall = random.choice([-2.0, 2.0], 8000), random.random(8000) < 0.5
    points = np.zeros(8000, XYZ)
    points["x"], points["y"], points["z"] = along, np.where(is_wall, side, across), np.where(is_wall, across, side)
    return points


def test_one_pose_a_scan_equal_to_the_offline_poses(ros, drive, offline_poses):
    poses, paths, maps = ros.listen(PoseStamped, "pose"), ros.listen(Path, "path"), ros.listen(PointCloud2, "local_map")
    lidar = LidarLink(ros)
    assert_allclose(lidar.play(drive), offline_poses, atol=1e-6)
    assert [stamp_of(message) for message in lidar.odom] == [stamp for stamp, _ in drive]
    assert {(message.header.frame_id, message.child_frame_id) for message in lidar.odom} == {("odom", "lidar")}

    ros.wait(lambda: len(poses) == len(lidar.tf) == len(drive) and paths and len(paths[-1].poses) == len(drive))
    for same in (poses, paths[-1].poses):
        assert_allclose([matrix(pose) for pose in same], offline_poses, atol=1e-6)
    assert_allclose(list(links(lidar.tf, "odom", "lidar").values()), offline_poses, atol=1e-6)

    status = ros.status("odometry_node", lambda status: status["processed"] == str(len(drive)))
    assert (status["backend"], status["dropped"], status["converged"]) == ("cpu", "0", "true")
    assert lidar.process.log.count("deskew is on") == 1
    last_scan = positions(drive[-1][1]) @ offline_poses[-1][:3, :3].T + offline_poses[-1][:3, 3]
    # The map is sent at most twice a second, so the last one may still be on its way.
    ros.wait(lambda: maps and np.median(KDTree(positions(points_of(maps[-1]))).query(last_scan)[0]) < 0.5)
    assert maps[-1].header.frame_id == "odom"
    assert lidar.status_while_playing(drive)["level"] == OK


def test_a_late_extrinsic_is_waited_for_and_the_pose_is_the_bases(ros, drive, offline_poses):
    lidar = LidarLink(ros, base_frame="base_link", odom_frame="world")
    lidar.publisher.publish(cloud(*drive[0]))
    status = ros.status("odometry_node", lambda status: status["queued"] == "1" and "waiting" in status["message"])
    assert "`base_link` and `lidar`" in status["message"] and status["level"] == 1
    assert not lidar.odom and not lidar.tf

    static = ros.publisher(TFMessage, "/tf_static", LATCHED)
    mount = rigid((1, 0, 0.5), (0, 0, 30))
    static.publish(tf(0, "base_link", "mount", mount))
    first = ros.ask(static, tf(0, "mount", "lidar", inv(mount) @ BASE_FROM_LIDAR), lidar.odom)
    assert (stamp_of(first), first.header.frame_id, first.child_frame_id) == (drive[0][0], "world", "base_link")
    assert_allclose([matrix(first), *lidar.play(drive[1:])], in_base(offline_poses), atol=TURNED_TOLERANCE)
    assert frame_pairs(lidar.tf) == {("world", "base_link")}

    # The true twist in the base's frame: the matrix logarithm of the step across a scan, over the time that it took.
    truth, period = in_base(read_kitti(SAMPLE / "poses.txt")), (drive[2][0] - drive[0][0]) / SECOND
    steps = np.array([logm(step).real / period for step in inv(truth[9:-2]) @ truth[11:]])
    linear, angular = steps[:, :3, 3], steps[:, [2, 0, 1], [1, 2, 0]]
    twists = [message.twist.twist for message in lidar.odom[10:-1]]
    assert np.abs(angular).max() > 0.3, "the sample has a corner"
    assert np.abs([vector_of(twist.linear) for twist in twists] - linear).mean() < 0.15
    assert np.abs([vector_of(twist.angular) for twist in twists] - angular).mean() < 0.03


def test_a_moving_mount_is_taken_at_the_scans_stamp(ros, drive):
    lidar = LidarLink(ros, base_frame="base_link", publish_tf=False)
    moving, (start, points) = ros.publisher(TFMessage, "/tf", subscribers=2), drive[0]
    # The sensor sees the same while its mount slides forward, so the base goes back.
    for seconds in (0, 1):
        moving.publish(tf(start + seconds * SECOND, "base_link", "lidar", rigid((seconds, 0, 0))))
    ros.meet_nodes()
    poses = lidar.play((start + step * SECOND // 4, points) for step in range(4))
    assert_allclose([pose[0, 3] for pose in poses], [0, -0.25, -0.5, -0.75], atol=0.01)
    assert frame_pairs(lidar.tf) == {("base_link", "lidar")}, "the node's own TF is off"


def test_the_tf_can_be_inverted(ros, drive):
    lidar = LidarLink(ros, invert_tf=True)
    poses = lidar.play(drive[:3])
    ros.wait(lambda: len(lidar.tf) == 3)
    assert_allclose(list(links(lidar.tf, "lidar", "odom").values()), inv(poses), atol=1e-9)


def test_covariance_grows_along_a_corridor(ros):
    lidar = LidarLink(ros)
    answer = [lidar.send(SECOND + step * SECOND // 10, corridor(step)) for step in range(4)][-1]
    for covariance in (answer.pose.covariance, answer.twist.covariance):
        covariance = np.reshape(covariance, (6, 6))
        assert np.linalg.eigvalsh(covariance).min() > 0
        assert covariance[0, 0] > 10 * max(covariance[1, 1], covariance[2, 2])
    assert np.diag(np.reshape(lidar.odom[0].twist.covariance, (6, 6))).min() > 100, "one scan tells no velocity"


def test_wheel_odometry_carries_the_pose_along_a_corridor(ros):
    lidar = LidarLink(ros, prior_topic="wheels")
    wheels = ros.publisher(Odometry, "wheels")
    wheelbase_from_lidar = rigid((0.5, 0, 0), (0, 0, 90))
    ros.publisher(TFMessage, "/tf_static", LATCHED).publish(tf(0, "wheelbase", "lidar", wheelbase_from_lidar))
    # At 2 m/s, sampled between the scans, and in a frame of the wheels' own.
    for stamp in range(SECOND - 15_000_000, 2 * SECOND, 40_000_000):
        sample = Odometry(header=header(stamp, "wheel_odom"), child_frame_id="wheelbase")
        sample.pose.pose = pose_message(
            rigid((5, 6, 0), (0, 0, 40)) @ rigid((2 * stamp / SECOND, 0, 0)) @ inv(wheelbase_from_lidar)
        )
        wheels.publish(sample)
    ros.meet_nodes()
    poses = lidar.play((SECOND + step * SECOND // 10, corridor(step)) for step in range(8))
    assert_allclose(poses[-1][:3, 3], [1.4, 0, 0], atol=0.1)

    lidar.send(5 * SECOND, corridor(9))
    ros.wait(lambda: "going on without the prior" in lidar.process.log)


def test_a_box_masks_the_robots_body(ros, drive, offline_poses):
    body = np.zeros(20_000, drive[0][1].dtype)
    for axis, values in zip("xyz", np.random.default_rng(0).uniform(0.5, 2, (3, len(body))), strict=True):
        body[axis] = values
    lidar = LidarLink(ros, body_min=[0.4, 0.4, 0.4], body_max=[2.1, 2.1, 2.1])
    poses = lidar.play((stamp, np.concatenate([points, body])) for stamp, points in drive[:8])
    assert_allclose(poses, offline_poses[:8], atol=0.02)


def test_reset_and_set_pose(ros, drive, offline_poses):
    lidar = LidarLink(ros)
    lidar.play(drive[:5])
    start = rigid((100, -50, 3), (0, 0, 70))
    assert ros.call(SetPose, "odometry_node/set_pose", pose=pose_message(start)).success
    assert_allclose(lidar.play(drive[:5]), start @ offline_poses[:5], atol=TURNED_TOLERANCE)

    refusal = ros.call(SetPose, "odometry_node/set_pose", pose=Pose(orientation=Quaternion(w=0.0)))
    assert not refusal.success and "unit quaternion" in refusal.message
    assert_allclose(lidar.play(drive[5:6]), start @ offline_poses[5:6], atol=TURNED_TOLERANCE)

    ros.call(Empty, "odometry_node/reset")
    assert_allclose(lidar.play(drive[6:7]), [np.eye(4)], atol=1e-9)


@pytest.mark.parametrize("unit", [1, 1e9])
def test_absolute_point_times_in_a_padded_layout_give_the_same_poses(ros, drive, offline_poses, unit):
    layout = np.dtype(
        {"names": ["timestamp", *"zyx"], "formats": ["<f8"] * 4, "offsets": [3, 16, 24, 32], "itemsize": 48}
    )
    scans = [
        (stamp, recast(points, layout, timestamp=(stamp / SECOND + points["time"].astype(float)) * unit))
        for stamp, points in drive[:6]
    ]
    assert_allclose(LidarLink(ros).play(scans), offline_poses[:6], atol=0.005)
