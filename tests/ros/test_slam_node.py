import numpy as np
import pytest
from client import LATCHED
from geometry_msgs.msg import PoseWithCovarianceStamped
from lidar_link import LEAD, LidarLink, simulate
from messages import frame_pairs, header, links, matrix, points_of, pose_message, positions, rigid, stamp_of, tf
from nav_msgs.msg import OccupancyGrid
from numpy.linalg import inv, norm
from numpy.testing import assert_allclose
from offline import succeed
from saved_maps import saved_stamps
from scantrack_msgs.srv import SaveMap
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

FREE, OCCUPIED = 0, 100


@pytest.fixture(scope="module")
def loop_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loop")


@pytest.fixture(scope="module")
def loop(loop_folder):
    """A walk through rooms that goes on past its start: its scans and true poses."""
    return simulate(loop_folder, "--scene", "rooms", "--length", 30, "--rate", 3, "--scans", 110)


def pose_in_map(lidar, stamp, odom="odom", base="lidar"):
    """By the transforms that were sent for one scan."""
    lidar.ros.wait(lambda: stamp + LEAD in links(lidar.tf, "map", odom) and stamp in links(lidar.tf, odom, base))
    return links(lidar.tf, "map", odom)[stamp + LEAD] @ links(lidar.tf, odom, base)[stamp]


def cells_at(grid, places):
    column, row = ((places[:, :2] - matrix(grid.info.origin)[:2, 3]) / grid.info.resolution).astype(int).T
    return np.reshape(grid.data, (grid.info.height, grid.info.width))[row, column]


def test_drive_a_loop_save_restart_and_localise(ros, loop, tmp_path):
    scans, truth = loop
    grids = ros.listen(OccupancyGrid, "map", LATCHED)
    # With so short a memory, odometry drifts even in these few rooms.
    mapping = LidarLink(ros, node="slam_node", map_path=tmp_path / "map", map_keyframes=1)
    assert "nothing has been mapped" in ros.call(SaveMap, "slam_node/save_map").message
    poses = np.array(mapping.play(scans[:-1]))
    assert ros.status("slam_node", lambda status: status["loops"] != "0")["lost"] == "false"
    assert frame_pairs(mapping.tf) == {("map", "odom"), ("odom", "lidar")}
    assert_allclose(inv(poses[:-1]) @ poses[1:], inv(truth[:-2]) @ truth[1:-1], atol=0.1, err_msg="odom must not jump")
    last = mapping.send(*scans[-1])
    drift, corrected = (norm(pose - truth[-1]) for pose in (matrix(last), pose_in_map(mapping, stamp_of(last))))
    assert corrected < 0.95 * drift, "map -> odom takes the loop's correction"

    ros.wait(lambda: grids and stamp_of(grids[-1]) >= scans[-5][0])
    assert grids[-1].header.frame_id == "map"
    assert (cells_at(grids[-1], truth[:, :3, 3]) == FREE).mean() > 0.95
    walls = positions(scans[0][1])
    walls = walls[(walls[:, 2] > 0) & (walls[:, 2] < 0.8)]
    assert (cells_at(grids[-1], walls) == OCCUPIED).mean() > 0.5

    saved = ros.call(SaveMap, "slam_node/save_map")
    assert saved.success and str(tmp_path / "map") in saved.message
    assert not ros.call(SaveMap, "slam_node/save_map", path=str(tmp_path / "map/map.json/inside")).success
    ros.stop(mapping.process)

    localising = LidarLink(ros, node="slam_node", mode="localization", map_path=tmp_path / "map")
    middle = len(scans) // 2
    localising.play(scans[middle : middle + 10])
    assert_allclose(pose_in_map(localising, scans[middle + 9][0]), truth[middle + 9], atol=0.2)
    late_grids, late_clouds = ros.listen(OccupancyGrid, "map", LATCHED), ros.listen(PointCloud2, "map_cloud", LATCHED)
    ros.wait(lambda: late_grids and late_clouds)
    assert OCCUPIED in late_grids[0].data and len(points_of(late_clouds[0])) > 1000
    assert not ros.call(SaveMap, "slam_node/save_map").success


def test_initialpose_is_taken_in_a_map_that_the_command_wrote(ros, loop, loop_folder, tmp_path):
    scans, truth = loop
    succeed("slam", loop_folder, "--out", tmp_path / "map", "--backend", "cpu")
    lidar = LidarLink(ros, node="slam_node", mode="localization", map_path=tmp_path / "map")
    initial = ros.publisher(PoseWithCovarianceStamped, "initialpose")
    guess = PoseWithCovarianceStamped(header=header(0, "odom"))
    guess.pose.pose = pose_message(truth[30] @ rigid((0.4, -0.3, -0.5), (0, 0, 10)))
    initial.publish(guess)
    ros.wait(lambda: "its frame is `odom`, not `map`" in lidar.process.log)
    guess.header.frame_id = "map"
    initial.publish(guess)
    ros.wait(lambda: "looking for the robot near" in lidar.process.log)
    lidar.play(scans[30:33])
    assert_allclose(pose_in_map(lidar, scans[32][0]), truth[32], atol=0.2)


def test_another_nodes_odometry_keeps_its_frame_and_the_map_takes_its_drift(ros, loop):
    scans, truth = loop
    lidar = LidarLink(ros, node="slam_node", external_odometry=True)
    wheels = ros.publisher(TFMessage, "/tf", subscribers=2)
    for index, (stamp, points) in enumerate(scans[:15]):
        wheels.publish(tf(stamp, "odom", "lidar", rigid((5 + 0.1 * index, 2, 0), (0, 0, 3 * index)) @ truth[index]))
        assert lidar.send(stamp, points).header.frame_id == "odom_lidar"
    assert_allclose(pose_in_map(lidar, stamp), truth[14], atol=0.15)
    assert frame_pairs(lidar.tf) == {("map", "odom"), ("odom", "lidar"), ("map", "odom_lidar")}


def test_a_kill_during_a_save_leaves_the_previous_map_whole(ros, loop, tmp_path):
    scans, truth = loop
    folder = tmp_path / "map"
    mapping = LidarLink(ros, node="slam_node", map_path=folder)
    mapping.play(scans[:15])
    assert ros.call(SaveMap, "slam_node/save_map").success
    mapping.play(scans[15:30])

    saver = ros.caller(SaveMap, "slam_node/save_map")
    # Saves follow each other until the node is frozen with a file half written.
    for _ in range(20):
        saver.call_async(SaveMap.Request())
    mapping.process.freeze_when(lambda: any(folder.glob(".partial*")))
    ros.kill(mapping.process)
    assert any(folder.glob(".partial*"))

    # On another topic, since discovery goes on listing a killed node's subscription for a while.
    parameters = {"node": "slam_node", "mode": "localization", "map_path": folder, "topic": "again"}
    localising = LidarLink(ros, "-r", "points:=again", **parameters)
    localising.play(scans[5:12])
    assert_allclose(pose_in_map(localising, scans[11][0]), truth[11], atol=0.2)


def test_a_saved_map_is_extended_in_place(ros, loop, tmp_path):
    scans, truth = loop
    folder = tmp_path / "map"
    mapping = LidarLink(ros, node="slam_node", map_path=folder)
    mapping.play(scans[:40])
    ros.stop(mapping.process)

    extending = LidarLink(ros, node="slam_node", mode="extend", map_path=folder)
    assert "fit no place" in ros.call(SaveMap, "slam_node/save_map").message
    # The diagnostics follow the mapper, which may be behind, without a scan to prompt them.
    before = ros.status("slam_node", lambda status: "localized" in status)
    assert before["localized"] == "false" and int(before["submaps"]) > 0
    extending.play(scans[25:60])
    ros.status("slam_node", lambda status: status["localized"] == "true")
    assert ros.call(SaveMap, "slam_node/save_map").success
    extending.play(scans[60:62])
    assert_allclose(pose_in_map(extending, scans[61][0]), truth[61], atol=0.2)
    assert "locked on" in extending.process.log
    ros.stop(extending.process)
    assert saved_stamps(folder) == [stamp for stamp, _ in scans[:40] + scans[25:62]]
    assert not (tmp_path / "map-2").exists()
