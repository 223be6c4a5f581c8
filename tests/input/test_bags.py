"""Every kind of bag gives the poses of the same scans as PLY, and a damaged one gives what is whole."""

import shutil
import sqlite3
import struct
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from bag_writers import ROS1, ROS2, WRITERS, Cloud, Transform, serialize, write_mcap, write_rosbag1
from mcap.reader import make_reader
from offline import (
    OUTSIDE,
    ROOT,
    SECOND,
    XYZ,
    Odometry,
    assert_describes,
    fail,
    info,
    limit_memory,
    needs_outside_data,
    recast,
    run,
    succeed,
    write_folder,
)
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

MOUNT = ([0.9, -0.2, 1.4], Rotation.from_rotvec([0.3, -0.1, 1.2]).as_quat())


def clouds(scans, **options):
    return [Cloud(stamp, points, **options) for stamp, points in scans]


def counts(path):
    return {topic["name"]: topic["count"] for topic in info(path)["topics"]}


def matrix(position, quaternion):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), position
    return pose


def data_file(bag):
    return next(bag.glob("bag*")) if bag.is_dir() else bag


def end_of(message, content):
    """How much of a bag is needed to hold all of `message`. SQLite may store its start after the rest."""
    head_end = content.rindex(message[:40]) + 40
    tail_end = content.rindex(message[-40:]) + 40
    return tail_end if head_end < tail_end else head_end + -head_end % 4096


def positions(message):
    """The x, y and z of a PointCloud2 of little-endian floats."""
    offsets = [next(field.offset for field in message.fields if field.name == axis) for axis in "xyz"]
    return message.data.view(
        {"names": [*"xyz"], "formats": ["<f4"] * 3, "offsets": offsets, "itemsize": message.point_step}
    )


@pytest.mark.parametrize("kind", WRITERS)
def test_each_kind_of_bag_gives_the_poses_of_the_ply_files(tmp_path, scans, from_ply, kind):
    bag = WRITERS[kind](tmp_path, [Transform(0, "base_link", "lidar", *MOUNT), *clouds(scans)])
    result = Odometry(bag, tmp_path / "out")
    assert np.array_equal(result.poses, from_ply.poses)
    assert result.stamps == [stamp for stamp, _ in scans]
    assert "WARN" not in result.log
    assert counts(bag) == {"/points": len(scans), "/tf_static": 1}


@pytest.mark.parametrize("kind", ["ply", "mcap-zstd-chunks", "mcap-zstd-messages", "sqlite-split", "ros1-lz4"])
def test_reading_on_many_threads_changes_nothing(tmp_path, scans, from_ply, kind):
    source = write_folder(tmp_path / "ply", scans) if kind == "ply" else WRITERS[kind](tmp_path, clouds(scans))
    result = Odometry(source, tmp_path / "out", threads=16)
    assert np.array_equal(result.poses, from_ply.poses) and result.stamps == from_ply.stamps


@pytest.mark.parametrize("number", ["<f4", ">f4", "<f8", ">f8"])
def test_any_field_order_padding_and_byte_order_in_organised_clouds(tmp_path, scans, from_ply, number):
    formats = [number[0] + "f4", number, number, "u1", number]
    layout = {
        "names": ["time", "z", "x", "ring", "y"],
        "formats": formats,
        "offsets": [1, 5, 16, 24, 27],
        "itemsize": 41,
    }
    organised = []
    for stamp, points in scans:
        no_returns = np.zeros(16 - len(points) % 8, points.dtype)
        no_returns["x"][::2] = no_returns["time"][::2] = np.nan
        organised.append((stamp, np.concatenate([no_returns, points])))
    messages = [Cloud(stamp, recast(points, layout), height=8, row_padding=13) for stamp, points in organised]
    poses = Odometry(write_mcap(tmp_path, messages), tmp_path / "out").poses
    assert np.array_equal(poses, Odometry(write_folder(tmp_path / "ply", organised), tmp_path / "out").poses)
    np.testing.assert_allclose(poses, from_ply.poses, atol=0.05)


@needs_outside_data
def test_outside_bags():
    luminar, ouster = OUTSIDE / "bags/luminar_ros1.bag", OUTSIDE / "bags/ouster_ros1profile_zstd.mcap"
    with AnyReader([luminar]) as reader:
        assert counts(luminar) == {connection.topic: connection.msgcount for connection in reader.connections}
        _, _, data = next(reader.messages([c for c in reader.connections if c.msgtype == Cloud.kind]))
    description = info(luminar, "--topic", "luminar_pointcloud")
    assert_describes(description, positions(ROS1.deserialize_ros1(data, Cloud.kind)))
    assert description["time"].startswith("`time_sec` with `time_nsec` in seconds, absolute")

    with ouster.open("rb") as file:
        messages = [entry for entry in make_reader(file).iter_messages() if entry[0].name.endswith("PointCloud2")]
    _, channel, first = messages[0]
    assert counts(ouster)[channel.topic] == len(messages) == 2
    assert_describes(info(ouster, "--topic", channel.topic), positions(ROS1.deserialize_ros1(first.data, Cloud.kind)))


@needs_outside_data
def test_a_bag_without_clouds_lists_its_topics(tmp_path):
    message = fail("odometry", OUTSIDE / "bags/vlp16_packets_db3", "--out", tmp_path)
    assert "no PointCloud2" in message and "/velodyne_packets (velodyne_msgs/msg/VelodyneScan): 4 messages" in message


def test_among_several_topics_one_must_be_named(tmp_path, scans, from_ply):
    bag = write_mcap(tmp_path, clouds(scans[::-1], topic="/rear") + clouds(scans, topic="/front"))
    for arguments, cause in [
        ((), "choose one with --topic"),
        (("--topic", "/top"), "no PointCloud2 messages on `/top`"),
    ]:
        message = fail("odometry", bag, "--out", tmp_path / "out", *arguments)
        assert all(text in message for text in (cause, "/front", "/rear"))
    assert np.array_equal(Odometry(bag, tmp_path / "out", "--topic", "front").poses, from_ply.poses)


@pytest.mark.parametrize("kind", ["mcap", "mcap-unchunked", "ros1", "sqlite"])
def test_a_bag_cut_anywhere_gives_exactly_its_whole_messages(tmp_path, scans, from_ply, kind):
    messages = clouds(scans)
    bag = WRITERS[kind](tmp_path, messages)
    content = data_file(bag).read_bytes()
    store = ROS1 if kind == "ros1" else ROS2
    ends = [end_of(serialize(store, message), content) for message in messages]
    (bag.with_name("bag") / "metadata.yaml").unlink(missing_ok=True)
    for size in [ends[0] - 9000, ends[1] + 9000, ends[2] - 1, ends[2], ends[4] - 9000]:
        data_file(bag).write_bytes(content[:size])
        assert counts(bag) == {"/points": sum(end <= size for end in ends)}
    result = Odometry(bag, tmp_path / "out")
    assert np.array_equal(result.poses, from_ply.poses[: sum(end <= size for end in ends)])
    assert result.log.count("cut short") == 1


def test_sqlite_rows_are_found_when_the_pages_that_lead_to_them_are_cut_off(tmp_path, scans):
    stamp, points = scans[0]
    messages = [Cloud(stamp + index, points[index : index + 150]) for index in range(700)]
    file = data_file(WRITERS["sqlite"](tmp_path, messages))
    content = file.read_bytes()
    file.write_bytes(content[: 300 * 4096])
    with pytest.raises(sqlite3.DatabaseError), closing(sqlite3.connect(file)) as database:
        database.executescript("PRAGMA writable_schema = ON; SELECT data FROM messages LIMIT 1")
    whole = sum(content.rindex(serialize(ROS2, message)) < 300 * 4096 for message in messages[:300])
    assert counts(file) == {"/points": whole} and whole > 250


@pytest.mark.parametrize(
    "kind", ["mcap-zstd-chunks", "mcap-lz4-chunks", "mcap-zstd-file", "ros1-bz2", "ros1-lz4", "sqlite-zstd-file"]
)
def test_a_compressed_bag_cut_short_gives_what_can_be_unpacked(tmp_path, scans, from_ply, kind):
    file = data_file(WRITERS[kind](tmp_path, clouds(scans)))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 9 // 10])
    result = Odometry(file, tmp_path / "out")
    assert 3 <= len(result.poses) < len(scans) and "cut short" in result.log
    assert np.array_equal(result.poses, from_ply.poses[: len(result.poses)])


def test_a_ros1_recording_that_was_never_closed(tmp_path, scans):
    content = bytearray(write_rosbag1(tmp_path, clouds(scans), chunk_size=1 << 30).read_bytes())
    index = content.index(b"index_pos=") + len(b"index_pos=")
    content[index : index + 8] = bytes(8)
    # The chunk's size ends its header, and the length of its data follows.
    size = content.index(b"size=") + len(b"size=")
    length = struct.unpack_from("<I", content, size + 4)[0]
    content[size : size + 8] = bytes(8)
    (tmp_path / "drive.bag.active").write_bytes(content[: size + 8 + length - 100])
    assert counts(tmp_path / "drive.bag.active") == {"/points": len(scans) - 1}


def test_rows_still_in_the_write_ahead_log_are_read(tmp_path, scans):
    file = data_file(WRITERS["sqlite"](tmp_path, clouds(scans[:2])))
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages")
    left = shutil.copytree(file.parent, tmp_path / "after power loss?#", ignore=shutil.ignore_patterns("*-shm"))
    recorder.close()
    assert counts(left) == {"/points": 4}


def test_a_missing_or_empty_part_is_reported_and_the_rest_is_read(tmp_path, scans):
    bag = WRITERS["sqlite"](tmp_path, clouds(scans))
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("relative_file_paths:", "relative_file_paths:\n  - gone.db3"))
    (bag / "bag_1.db3").touch()
    result = succeed("info", metadata)
    assert f"{len(scans)} messages" in result.stdout
    assert "gone.db3: " in result.stderr and "bag_1.db3: " in result.stderr


@pytest.mark.parametrize(
    "write", [write_mcap, partial(write_mcap, compression="ZSTD"), partial(write_rosbag1, compression="BZ2")]
)
def test_the_scans_of_a_damaged_chunk_keep_their_lines(tmp_path, scans, from_ply, write):
    bag = write(tmp_path, clouds(scans), chunk_size=1)
    content = bytearray(bag.read_bytes())
    content[len(content) * 7 // 12] ^= 0x55
    bag.write_bytes(content)
    result = Odometry(bag, tmp_path / "out")
    assert result.corrupt == [3] and "message 3 on /points" in result.log
    assert result.stamps == from_ply.stamps
    np.testing.assert_allclose(result.poses[-1], from_ply.poses[-1], atol=0.1)


def test_malformed_messages_keep_their_lines_and_stamps(tmp_path, scans):
    messages = clouds(scans)
    messages[2].claimed_width = 40_000_000
    messages[4].points = recast(messages[4].points, XYZ[:2])
    result = Odometry(write_mcap(tmp_path, messages), tmp_path / "out")
    assert result.corrupt == [2, 4] and result.stamps == [stamp for stamp, _ in scans]
    assert "40000000 x 1 points need 640000000 bytes" in result.log and "no field `z`" in result.log


@pytest.mark.parametrize("claim", [1 << 30, 1 << 62])
def test_a_chunk_that_claims_too_much_is_not_allocated(tmp_path, scans, claim):
    bag = write_mcap(tmp_path, clouds(scans[:1]), compression="ZSTD")
    content = bytearray(bag.read_bytes())
    # The size and a checksum come before the name of the compression and its length.
    struct.pack_into("<Q", content, content.index(b"zstd") - 16, claim)
    bag.write_bytes(content)
    assert f"it claims {claim} bytes" in fail("info", bag, "--topic", "/points", preexec_fn=limit_memory)


@pytest.mark.parametrize("name", ["x.mcap", "x.bag", "x.db3", "x.db3.zstd"])
def test_a_file_that_is_no_bag_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a bag at all, whatever its name says")
    assert f"{name}: this is not" in fail("info", tmp_path / name)


@pytest.mark.parametrize("kind", ["mcap", "sqlite", "ros1"])
def test_poses_of_the_base_through_a_late_static_transform(tmp_path, scans, from_ply, kind):
    bag = WRITERS[kind](tmp_path, [*clouds(scans), Transform(0, "/base_link", "lidar", *MOUNT)])
    result = Odometry(bag, tmp_path / "out", "--base-frame", "base_link")
    expected = matrix(*MOUNT) @ from_ply.poses @ np.linalg.inv(matrix(*MOUNT))
    np.testing.assert_allclose(result.poses, expected, atol=0.03)
    np.testing.assert_allclose(result.poses[0], np.eye(4), atol=1e-8)


def test_a_moving_mount_is_interpolated_at_each_stamp(tmp_path, scans, from_ply):
    first, last = scans[0][0], scans[-1][0]
    turret = [
        Transform(stamp, "base_link", "lidar", [0, 0, 0], Rotation.from_rotvec([0, 0, yaw]).as_quat(), topic="/tf")
        for stamp, yaw in [(first, 0), (last, 1)]
    ]
    (tmp_path / "config.yaml").write_text("/**:\n  ros__parameters:\n    base_frame: base_link\n")
    bag = write_mcap(tmp_path, [turret[0], *clouds(scans), turret[1]])
    result = Odometry(bag, tmp_path / "out", "--config", tmp_path / "config.yaml")
    yaws = [(stamp - first) / (last - first) for stamp, _ in scans]
    sensor_from_base = [matrix([0, 0, 0], Rotation.from_rotvec([0, 0, -yaw]).as_quat()) for yaw in yaws]
    np.testing.assert_allclose(result.poses, from_ply.poses @ sensor_from_base, atol=1e-6)


def test_a_missing_transform_is_never_taken_for_the_identity(tmp_path, scans):
    bag = write_mcap(tmp_path, [Transform(0, "base_link", "lidar", *MOUNT), *clouds(scans)])
    result = run("odometry", bag, "--out", tmp_path / "out", "--base-frame", "chassis")
    assert result.returncode == 1 and not (tmp_path / "out/poses_kitti.txt").exists()
    assert "no transform links `chassis` and `lidar`; TF holds base_link -> lidar" in result.stderr


def test_tracks_finds_in_a_bag_what_it_finds_in_the_table(tmp_path):
    table = np.genfromtxt(ROOT / "data/tpc/events.csv", delimiter=",", names=True)
    events = [
        recast(table[table["event"] == event], [*XYZ, ("amplitude", "<f4")]) for event in np.unique(table["event"])
    ]
    bag = write_mcap(tmp_path, [Cloud(index * SECOND, event, topic="/clusters") for index, event in enumerate(events)])
    found = []
    for source in (ROOT / "data/tpc/events.csv", bag):
        succeed("tracks", source, "--detector", "panda", "--unit", "cm", "--backend", "cpu", "--out", tmp_path / "out")
        found.append(np.genfromtxt(tmp_path / "out/tracks.csv", delimiter=",", skip_header=1))
    assert len(found[0]) > len(events)
    np.testing.assert_array_equal(*found)
