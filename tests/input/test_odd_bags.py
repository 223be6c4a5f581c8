"""Bags that are valid, but not what a recorder with one ordinary lidar writes."""

import shutil
import struct
from dataclasses import dataclass
from functools import partial

import bag_writers
import numpy as np
import pytest
import zstandard
from bag_writers import WRITERS, Cloud, LivoxCloud, Transform, write_mcap, write_rosbag1
from offline import SECOND, XYZ, Odometry, assert_describes, fail, info, limit_memory, recast, succeed
from scipy.spatial.transform import Rotation

IN_ONE_CHUNK = {
    "mcap-one-chunk": partial(write_mcap, chunk_size=1 << 30),
    "ros1-one-chunk": partial(write_rosbag1, chunk_size=1 << 30),
}


@pytest.mark.parametrize("kind", ["mcap", "mcap-lz4-chunks", "mcap-unchunked", "sqlite", "ros1", *IN_ONE_CHUNK])
def test_messages_are_read_by_log_time_wherever_they_lie_in_the_file(tmp_path, scans, from_ply, kind):
    messages = [Cloud(*scan) for scan in scans]
    for index, message in enumerate(messages):
        message.logged = index
    bag = (WRITERS | IN_ONE_CHUNK)[kind](tmp_path, [messages[index] for index in (4, 5, 2, 0, 3, 1)])
    result = Odometry(bag, tmp_path / "out")
    assert result.stamps == from_ply.stamps and np.array_equal(result.poses, from_ply.poses)


def test_a_copy_in_the_folder_of_a_bag_is_not_read_again(tmp_path, scans, from_ply):
    bag = WRITERS["mcap"](tmp_path, [Cloud(*scan) for scan in scans])
    shutil.copy(next(bag.glob("*.mcap")), bag / "a_recovered.mcap")
    assert info(bag)["topics"][0]["count"] == len(scans)
    for warning in ("a_recovered.mcap: metadata.yaml does not list it", "its files repeat each other's clouds"):
        result = Odometry(bag, bag)
        assert np.array_equal(result.poses, from_ply.poses) and result.log.count(warning) == 1
        (bag / "metadata.yaml").unlink(missing_ok=True)


@pytest.mark.parametrize("row_step", [16, 4000 * 16, 1 << 31])
def test_a_stale_row_step_is_seen_from_the_size_of_the_data(tmp_path, scans, row_step):
    points = scans[0][1][:4000]
    bag = write_mcap(tmp_path, [Cloud(0, points, height=8, claimed_row_step=row_step)])
    assert_describes(info(bag, "--topic", "/points"), points)


def xcdr2(points, is_delimited):
    """A PointCloud2 by XTypes 1.3, 7.4.3.5.3: a size comes before a sequence of structs, and each delimited struct."""

    def sized(body):
        return struct.pack("<I", len(body)) + body

    def aligned(*parts):
        return b"".join(part + bytes(-len(part) % 4) for part in parts[:-1]) + parts[-1]

    def whole(*members):
        return sized(aligned(*members)) if is_delimited else aligned(*members)

    def words(*values):
        return struct.pack(f"<{len(values)}I", *values)

    fields = [whole(sized(name + b"\0"), words(4 * i), b"\7", words(1)) for i, name in enumerate([b"x", b"y", b"z"])]
    head = whole(whole(words(1, 2)), sized(b"lidar\0")), words(1, len(points)), sized(aligned(words(3), *fields))
    body = whole(*head, b"\0", words(12, points.nbytes), sized(points.tobytes()), b"\1")
    return bytes([0, 9 if is_delimited else 7, 0, 0]) + body


@dataclass
class Encoded:
    data: bytes
    topic = "/points"
    kind = Cloud.kind


@pytest.fixture
def write_encoded(tmp_path, monkeypatch):
    monkeypatch.setattr(bag_writers, "serialize", lambda _, message: message.data)
    return lambda data: write_mcap(tmp_path, [Encoded(data)])


@pytest.mark.parametrize("is_delimited", [False, True])
def test_xcdr2(write_encoded, scans, is_delimited):
    points = recast(scans[0][1], XYZ)
    description = info(write_encoded(xcdr2(points, is_delimited)), "--topic", "/points")
    assert description["frame"] == "lidar"
    assert_describes(description, points)


@pytest.mark.parametrize(
    ("kind", "package", "timebase"),
    [
        ("mcap", "livox_ros_driver2", None),
        ("sqlite", "livox_ros_driver2", 0),
        ("ros1", "livox_ros_driver", 99 * SECOND),
    ],
)
def test_livox_custom_messages_are_clouds_with_per_point_time(tmp_path, scans, from_ply, kind, package, timebase):
    bag = WRITERS[kind](tmp_path, [LivoxCloud(*scan, f"{package}/msg/CustomMsg", timebase) for scan in scans])
    description = info(bag, "--topic", "/livox/lidar")
    assert_describes(description, scans[0][1])
    assert description["time"] == "`offset_time` in nanoseconds, relative (+0 to +100 ms from the stamp)"
    result = Odometry(bag, tmp_path / "out")
    assert result.stamps == from_ply.stamps
    np.testing.assert_allclose(result.poses, from_ply.poses, atol=0.02)


def test_two_lidars_on_one_topic_are_one_sensor_by_their_tf(tmp_path, scans, from_ply):
    place, turn = np.array([-0.4, 0.3, 0.1]), Rotation.from_rotvec([0.1, 0, 2.5])
    messages = [Cloud(*scan) for scan in scans]
    for message in messages[1::2]:
        moved = turn.inv().apply(np.c_[tuple(message.points[axis] for axis in "xyz")] - place)
        message.points = recast(message.points, message.points.dtype, **dict(zip("xyz", moved.T, strict=True)))
        message.frame = "rear"
    result = Odometry(write_mcap(tmp_path, messages), tmp_path / "out")
    assert result.corrupt == [1, 3, 5] and "no transform links `lidar` and `rear`" in result.log

    links = [
        Transform(0, "base", "lidar", [0, 0, 0], [0, 0, 0, 1]),
        Transform(0, "base", "rear", place, turn.as_quat()),
    ]
    for arguments in [(), ("--base-frame", "base")]:
        result = Odometry(write_mcap(tmp_path, messages + links), tmp_path / "out", *arguments)
        np.testing.assert_allclose(result.poses, from_ply.poses, atol=0.02)


def test_what_unpacks_past_a_limit_is_refused_without_the_memory(tmp_path, write_encoded):
    zeros = zstandard.ZstdCompressor(write_content_size=False).compress(bytes(1 << 24)) * 130
    assert "more than the limit" in fail("info", write_encoded(zeros), "--topic", "/points", preexec_fn=limit_memory)
    (tmp_path / "zeros.mcap.zstd").write_bytes(zeros[: len(zeros) // 10])
    assert "more than the limit" in fail("info", tmp_path / "zeros.mcap.zstd", preexec_fn=limit_memory)


def test_metadata_past_a_limit_is_passed_over(tmp_path, scans):
    bag = WRITERS["mcap"](tmp_path, [Cloud(*scans[0])])
    (bag / "metadata.yaml").write_text(f"a: &a [{'1,' * 30_000}1]\nb: [{'*a,' * 30_000}*a]\n")
    result = succeed("info", bag, preexec_fn=limit_memory)
    assert "1 messages" in result.stdout and "metadata.yaml: " in result.stderr
