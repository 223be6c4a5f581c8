"""odometry_node with an IMU and with wheels, and how far its pose can be trusted."""

import bag_writers
import numpy as np
import pytest
from bag_writers import Cloud, LivoxCloud, Transform, Wheels, write_mcap
from client import LATCHED, WARN
from imu_link import REACH, ImuLink, imu_message, read_imu
from lidar_link import LidarLink, simulate, standing
from messages import cloud, matrix, points_of, positions, rigid, stamp_of, tf
from nav_msgs.msg import Odometry
from numpy.linalg import inv, norm
from numpy.testing import assert_allclose, assert_array_equal
from offline import SAMPLE, SECOND, read_kitti, recast
from offline import Odometry as Offline
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

BASE_FROM_LIDAR = rigid((1.2, -0.3, 1.7), (0, 10, 90))
AT_REST = np.zeros(3), np.array([0, 0, 9.81])


@pytest.fixture(scope="module")
def imu():
    return read_imu(SAMPLE)


def parts(pose):
    return pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()


def replayed(ros, bag, count, *replay_arguments, **parameters):
    """The node's poses for a bag that is played as fast as it answers."""
    answers = ros.listen(Odometry, "odom")
    ros.start("odometry_node", **parameters)
    ros.meet_nodes()
    assert ros.exit_status(ros.run("replay_node", *replay_arguments, input=bag, rate=0.0, lock_step=True)) == 0
    ros.wait(lambda: len(answers) == count)
    return np.array([matrix(answer) for answer in answers])


def test_a_scan_waits_for_its_imu_samples_and_gets_the_offline_pose(ros, drive, imu, offline_poses, tmp_path):
    samples, mount = imu[0], imu[1].copy()
    # The sample's nine digits are not quite a rotation, and two ways to mend that give poses micrometres apart.
    mount[:3, :3] = Rotation.from_matrix(mount[:3, :3]).as_matrix()
    np.savetxt(tmp_path / "mount.txt", mount)
    expected = Offline(SAMPLE, tmp_path / "out", "--imu-from-lidar", tmp_path / "mount.txt").poses
    assert not np.allclose(expected, offline_poses, atol=1e-3)
    lidar = ImuLink(ros, samples, mount)
    for count, (stamp, points) in enumerate(drive, start=1):
        lidar.publisher.publish(cloud(stamp, points))
        lidar.send_imu_through(stamp + REACH)
        ros.wait(lambda count=count: len(lidar.odom) == count)
    assert_allclose([matrix(answer) for answer in lidar.odom], expected, atol=1e-6)
    assert ros.status("odometry_node")["imu"] == "true"


@pytest.mark.parametrize("attempt", range(4))
def test_the_first_scan_waits_for_an_imu_that_has_only_just_appeared(ros, drive, imu, offline_imu_poses, attempt):
    lidar = ImuLink(ros, *imu)
    lidar.publisher.publish(cloud(*drive[0]))
    ros.pause(0.02)
    lidar.send_imu_through(drive[0][0] + REACH)
    ros.wait(lambda: lidar.odom)
    assert_allclose(matrix(lidar.send(*drive[1])), offline_imu_poses[1], atol=1e-4)


def test_imu_odom_follows_the_base_at_the_imus_rate(ros, drive, imu):
    between = ros.listen(Odometry, "imu_odom")
    lidar = ImuLink(ros, *imu, base_frame="base_link")
    lidar.static.publish(tf(0, "base_link", "lidar", BASE_FROM_LIDAR))
    lidar.play(drive[:20])
    start, end = drive[10][0], drive[19][0] + REACH // 2
    ros.wait(lambda: between and stamp_of(between[-1]) > end)
    assert np.diff([stamp_of(message) for message in between]).min() > 0
    between = [message for message in between if start <= stamp_of(message) <= end]
    # The stamps are on the lidar's clock, so they shift as the time offset is learnt.
    assert len(between) == pytest.approx(sum(start <= stamp <= end for stamp, _, _ in imu[0]), rel=0.03)
    assert {(message.header.frame_id, message.child_frame_id) for message in between} == {("odom", "base_link")}

    truth = read_kitti(SAMPLE / "poses.txt")
    truth = BASE_FROM_LIDAR @ inv(truth[0]) @ truth @ inv(BASE_FROM_LIDAR)
    path = CubicSpline([(stamp - start) / SECOND for stamp, _ in drive], truth[:, :3, 3])
    times = [(stamp_of(message) - start) / SECOND for message in between]
    assert norm([matrix(message)[:3, 3] for message in between] - path(times), axis=1).max() < 0.15


@pytest.mark.parametrize("topic", ["/wheel_odometry", "/odom"])
def test_a_bag_with_an_imu_and_wheels_gives_the_offline_poses(ros, drive, imu, tmp_path, topic):
    (samples, imu_from_lidar), scans = imu, drive[:12]
    truth = read_kitti(SAMPLE / "poses.txt") @ inv(BASE_FROM_LIDAR)
    wheels = [Wheels(stamp + SECOND // 500, *parts(pose)) for (stamp, _), pose in zip(drive, truth, strict=True)]
    for message in wheels:
        message.topic = topic
    has_imu = topic != "/odom"
    messages = [*(bag_writers.Imu(*sample) for sample in samples if has_imu), *wheels, *(Cloud(*s) for s in scans)]
    mounts = [Transform(0, "base_link", "lidar", *parts(BASE_FROM_LIDAR))]
    mounts += [Transform(0, "lidar", "imu", *parts(inv(imu_from_lidar)))]
    bag = write_mcap(tmp_path, mounts + sorted(messages, key=lambda message: message.stamp))
    expected = Offline(bag, tmp_path / "out", "--prior", topic).poses
    assert not np.allclose(expected, Offline(bag, tmp_path / "without").poses, atol=1e-5)

    # A recorded `/odom` must not be taken for the node's answers.
    arguments, prior_topic = ([], topic) if has_imu else (["-r", "/odom:=odom"], "wheels")
    assert_allclose(replayed(ros, bag, len(scans), *arguments, prior_topic=prior_topic), expected, atol=1e-6)
    assert ros.status("odometry_node")["prior"] == "true"


def test_a_livox_needs_no_tf_for_its_imu(ros, tmp_path):
    scans, _ = simulate(tmp_path, "--scene", "rooms", "--scans", 6, "--imu")
    samples, imu_from_lidar = read_imu(tmp_path)
    turn = imu_from_lidar[:3, :3].T
    in_g = [bag_writers.Imu(stamp, turn @ rate, turn @ force / 9.81, "livox_frame") for stamp, rate, force in samples]
    bag = write_mcap(tmp_path, sorted([*in_g, *(LivoxCloud(*scan) for scan in scans)], key=lambda it: it.stamp))
    assert_allclose(replayed(ros, bag, len(scans)), Offline(bag, tmp_path / "out").poses, atol=1e-6)
    assert "Mid-360" in ros.lasting[0].log and ros.status("odometry_node")["imu"] == "true"


@pytest.mark.parametrize("fault", ["stops", "clock", "extrinsic"])
def test_a_faulty_imu_gets_one_warning_and_is_not_waited_for(ros, drive, fault):
    start = drive[0][0]
    stamps = range(start - SECOND // 10, start + (SECOND // 2 if fault == "stops" else 9 * SECOND), SECOND // 100)
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(stamps), 2, 3))
    samples = [(stamp, *(AT_REST + error)) for stamp, error in zip(stamps, noise, strict=True)]
    lidar = ImuLink(ros, [] if fault == "clock" else samples, None if fault == "extrinsic" else rigid())
    if fault == "clock":
        for stamp, rate, force in samples[:50]:
            lidar.imu.publish(imu_message(stamp - 1000 * SECOND, rate, force))
    scans = standing(drive[0])
    poses = lidar.play(next(scans) for _ in range(15))
    assert_allclose(poses[-1], np.eye(4), atol=0.05)

    lidar.status_while_playing(scans)
    status = lidar.status_while_playing(scans)
    assert (status["level"], status["imu"]) == (WARN, "false") and "IMU" in status["message"]
    # A wait would take 200 ms.
    assert float(status["latency_ms"]) - float(status["compute_ms"]) < 150
    assert sum("IMU" in line and "WARN" in line for line in lidar.process.log.splitlines()) == 1


def test_in_a_bare_corridor_the_pose_stays_within_three_sigma(ros, tmp_path):
    scans, truth = simulate(tmp_path, "--scene", "bare-tunnel")
    lidar = LidarLink(ros)
    errors = np.array(lidar.play(scans))[:, :3, 3] - truth[:, :3, 3]
    variances = np.array([np.diag(np.reshape(answer.pose.covariance, (6, 6)))[:3] for answer in lidar.odom])
    assert norm(errors[-1]) > 1, "the scene hides the motion"
    assert (np.abs(errors[1:]) <= 3 * np.sqrt(variances[1:])).all()

    last, speed = (
        lidar.odom[-1].twist,
        norm(truth[-1, :3, 3] - truth[-2, :3, 3]) * SECOND / (scans[-1][0] - scans[-2][0]),
    )
    assert abs(last.twist.linear.x - speed) <= 3 * np.sqrt(last.covariance[0])
    status = lidar.status_while_playing(standing(scans[-1]))
    assert status["level"] == WARN and "degenerate" in status["message"] and "degenerate" in lidar.process.log


def test_deskewed_points_and_keypoints_lie_on_the_scene(ros, tmp_path):
    options = ["--scene", "rooms", "--motion", "fast-rotation", "--scans", 12, "--range-noise", 0]
    scans, _ = simulate(tmp_path / "skewed", *options, "--imu")
    still, _ = simulate(tmp_path / "still", *options, "--no-skew", beams=128, columns=1024)
    layout = np.dtype([*scans[0][1].dtype.descr, ("intensity", "u1")])
    scans = [(stamp, recast(points, layout, intensity=np.arange(len(points)) % 200)) for stamp, points in scans]
    deskewed, keypoints = ros.listen(PointCloud2, "deskewed"), ros.listen(PointCloud2, "keypoints")
    lidar = ImuLink(ros, *read_imu(tmp_path / "skewed"))
    lidar.play(scans)
    ros.wait(lambda: len(deskewed) == len(keypoints) == len(scans))

    (stamp, raw), scene = scans[-1], KDTree(positions(still[-1][1]))

    def distance(points):
        return np.mean(np.minimum(scene.query(positions(points))[0], 0.5))

    for message in (deskewed[-1], keypoints[-1]):
        assert (stamp_of(message), message.header.frame_id) == (stamp, "lidar")
        assert distance(points_of(message)) < 0.5 * distance(raw)
    assert_array_equal(points_of(deskewed[-1])["intensity"], raw["intensity"])
    assert 100 < keypoints[-1].width < len(raw)
    for all_points, picked in zip(map(points_of, deskewed), map(points_of, keypoints), strict=True):
        nearest = KDTree(positions(all_points)).query(positions(picked))[1]
        assert_array_equal(picked["intensity"], all_points["intensity"][nearest])


@pytest.mark.parametrize("base_frame", ["", "base_link"])
def test_two_lidars_on_one_topic_are_each_taken_in_their_own_frame(ros, drive, offline_poses, base_frame):
    deskewed = ros.listen(PointCloud2, "deskewed")
    lidar, lidar_from_rear = LidarLink(ros, base_frame=base_frame, publish_tf=False), rigid((-0.3, 0.1, 0), (0, 0, 135))
    mounts = tf(0, "base_link", "lidar", rigid()).transforms + tf(0, "base_link", "rear", lidar_from_rear).transforms
    ros.publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=mounts))
    for index, (stamp, points) in enumerate(drive[:10]):
        if index % 2:
            moved = (positions(points) - lidar_from_rear[:3, 3]) @ lidar_from_rear[:3, :3]
            points = recast(points, points.dtype, **dict(zip("xyz", moved.T, strict=True)))
        points = recast(points, [*points.dtype.descr, ("reflectivity", "u2")], reflectivity=np.arange(len(points)))
        ros.ask(lidar.publisher, cloud(stamp, points, "rear" if index % 2 else "lidar"), lidar.odom)
    assert_allclose([matrix(answer) for answer in lidar.odom], offline_poses[:10], atol=0.03)
    assert {answer.child_frame_id for answer in lidar.odom} == {base_frame or "lidar"}
    ros.wait(lambda: deskewed and stamp_of(deskewed[-1]) == stamp)
    assert_array_equal(points_of(deskewed[-1])["intensity"], points["reflectivity"])

    if not base_frame:
        lidar.publisher.publish(cloud(*drive[10], "unknown"))
        ros.wait(lambda: "each lidar a topic of its own" in lidar.process.log)
