"""slam_node loses no map: neither its own, nor another."""

import shutil
import signal

import numpy as np
import pytest
from lidar_link import LidarLink
from messages import pose_message, positions, rigid
from offline import ROOT
from plyfile import PlyData
from saved_maps import contents, saved_stamps
from scantrack_msgs.srv import SaveMap, SetPose
from scipy.spatial import KDTree


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_map_is_saved_at_exit(ros, drive, tmp_path, number):
    lidar = LidarLink(ros, node="slam_node", map_path=tmp_path / "map")
    lidar.play(drive[:5])
    ros.stop(lidar.process, number)
    assert len(saved_stamps(tmp_path / "map")) == 5
    assert f"saved in {tmp_path / 'map'}" in lidar.process.log


def test_under_nohup_the_node_outlives_its_terminal(ros, drive):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        lidar = LidarLink(ros, node="slam_node")
    finally:
        signal.signal(signal.SIGHUP, before)
    lidar.process.popen.send_signal(signal.SIGHUP)
    lidar.play(drive[:5])
    ros.stop(lidar.process)
    assert "the map is not saved; set `map_path`" in lidar.process.log


def test_saves_at_intervals_spare_the_maps_of_others(ros, drive, tmp_path):
    old, nav2, own, later = (tmp_path / name for name in ("map", "map-2", "map-3", "map-4"))
    shutil.copytree(ROOT / "data/map-v1", old)
    nav2.mkdir()
    (nav2 / "map.yaml").write_text("image: map.pgm")
    before = contents(old), contents(nav2)
    lidar = LidarLink(ros, node="slam_node", map_path=f"{old}/", save_interval=0.1)
    assert f"this one goes to {own}" in lidar.process.log
    lidar.play(drive[:1])
    ros.wait((own / "map.json").exists)
    first = (own / "map.json").read_text()
    lidar.play(drive[1:10])
    ros.wait(lambda: (own / "map.json").read_text() != first)
    assert ros.call(SaveMap, "slam_node/save_map", path=str(own)).message == f"the map is in {own}"

    # Another program takes the folder over.
    shutil.copytree(old, own, dirs_exist_ok=True)
    ros.stop(lidar.process)
    assert (contents(old), contents(nav2)) == before
    assert saved_stamps(own) == saved_stamps(old) and len(saved_stamps(later)) == 10


def test_a_map_path_that_cannot_be_written_does_not_lose_the_map(ros, drive, tmp_path):
    (tmp_path / "file").touch()
    lidar = LidarLink(ros, node="slam_node", map_path=tmp_path / "file/map")
    lidar.play(drive[:5])
    ros.stop(lidar.process)
    assert "cannot be saved in `map_path`" in lidar.process.log
    assert len(saved_stamps(tmp_path / "ros_home/scantrack/map")) == 5


def test_a_tilde_is_home_and_a_replaced_map_is_put_aside(ros, drive, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data/map-v1", tmp_path / "maps/office")
    (tmp_path / "maps/office/map.pgm").write_text("edited by hand")
    earlier = contents(tmp_path / "maps/office")
    (tmp_path / "nav2").mkdir()
    (tmp_path / "nav2/map.yaml").write_text("another program's")
    lidar = LidarLink(ros, node="slam_node", map_path="~/auto")
    lidar.play(drive[:5])
    saved = ros.call(SaveMap, "slam_node/save_map", path="~/maps/office")
    assert saved.success and f"the earlier one in {tmp_path}/maps/office-2" in saved.message
    assert ros.call(SaveMap, "slam_node/save_map", path="~/nav2").success
    assert not ros.call(SaveMap, "slam_node/save_map", path="~someone/maps").success
    ros.stop(lidar.process)
    assert len(saved_stamps(tmp_path / "maps/office")) == len(saved_stamps(tmp_path / "auto")) == 5
    assert contents(tmp_path / "maps/office-2") == earlier
    assert (tmp_path / "nav2-2/map.yaml").read_text() == "another program's"
    assert not list(tmp_path.glob("~*"))


def test_a_map_in_utm_keeps_its_precision(ros, drive, tmp_path):
    utm = np.array([456_789.123, 5_432_109.876, 120.0])
    lidar = LidarLink(ros, node="slam_node", map_path=tmp_path / "map")
    lidar.play(drive[:8])
    ros.call(SetPose, "slam_node/set_pose", pose=pose_message(rigid(utm)))
    lidar.play(drive[:8])
    ros.stop(lidar.process)
    near, far = (positions(PlyData.read(tmp_path / name / "map.ply")["vertex"].data) for name in ("map", "map-2"))
    assert np.median(KDTree(near).query(far - utm)[0]) < 0.01
