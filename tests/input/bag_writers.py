"""Bags of every kind, written by rosbags and by MCAP's reference library."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from mcap import writer as mcap
from offline import SECOND
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ROS2 = get_typestore(Stores.ROS2_JAZZY)
ROS1 = get_typestore(Stores.ROS1_NOETIC)
ROS1.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
LIVOX_POINT = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
LIVOX = "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 id\nuint8[3] rsvd\nCustomPoint[] points"
for types, package in [(ROS1, "livox_ros_driver"), (ROS1, "livox_ros_driver2"), (ROS2, "livox_ros_driver2")]:
    types.register(get_types_from_msg(LIVOX_POINT, f"{package}/msg/CustomPoint"))
    types.register(get_types_from_msg(LIVOX, f"{package}/msg/CustomMsg"))
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
# Log times are far from the header stamps, and differently spaced, so that using them shows.
LOG_START, LOG_STEP = 5 * SECOND, 7_000_000


def header(store, stamp, frame):
    time = store.types["builtin_interfaces/msg/Time"](stamp // SECOND, stamp % SECOND)
    return store.types["std_msgs/msg/Header"](*([0] if store is ROS1 else []), time, frame)


@dataclass
class Cloud:
    stamp: int
    points: Any
    topic: str = "/points"
    height: int = 1
    row_padding: int = 0
    claimed_width: int | None = None
    claimed_row_step: int | None = None
    frame: str = "lidar"
    kind = "sensor_msgs/msg/PointCloud2"

    def build(self, store):
        layout, field = self.points.dtype, store.types["sensor_msgs/msg/PointField"]
        fields = [
            field(name, offset, DATATYPES[dtype.base.str[1:]], int(np.prod(dtype.shape)))
            for name, (dtype, offset) in layout.fields.items()
        ]
        rows = np.frombuffer(self.points.tobytes(), np.uint8).reshape(self.height, -1)
        rows = np.pad(rows, ((0, 0), (0, self.row_padding)), constant_values=0xEE)
        width, is_big = self.claimed_width or len(self.points) // self.height, layout["x"].byteorder == ">"
        shape = (self.height, width, fields, is_big, layout.itemsize, self.claimed_row_step or rows.shape[1])
        return store.types[self.kind](header(store, self.stamp, self.frame), *shape, rows.ravel(), False)


@dataclass
class LivoxCloud:
    stamp: int
    points: Any
    kind: str = "livox_ros_driver2/msg/CustomMsg"
    timebase: int | None = None
    topic = "/livox/lidar"

    def build(self, store):
        point = store.types[self.kind.replace("CustomMsg", "CustomPoint")]
        points = [point(round(time * SECOND), x, y, z, 9, 0, 0) for x, y, z, time in self.points.tolist()]
        timebase = self.stamp if self.timebase is None else self.timebase
        head = header(store, self.stamp, "livox_frame")
        return store.types[self.kind](head, timebase, len(points), 0, np.zeros(3, np.uint8), points)


def geometry(store, name, *values):
    return store.types[f"geometry_msgs/msg/{name}"](*values)


@dataclass
class Imu:
    stamp: int
    rate: Any
    force: Any
    frame: str = "imu"
    topic: str = "/imu"
    kind = "sensor_msgs/msg/Imu"

    def build(self, store):
        rate, force = (geometry(store, "Vector3", *vector) for vector in (self.rate, self.force))
        orientation, spread = geometry(store, "Quaternion", 0.5, 0.5, 0.5, 0.5), np.full(9, 7.0)
        head = header(store, self.stamp, self.frame)
        return store.types[self.kind](head, orientation, spread, rate, spread, force, spread)


@dataclass
class Wheels:
    stamp: int
    position: Any
    quaternion: Any
    child: str = "base_link"
    topic = "/wheels"
    kind = "nav_msgs/msg/Odometry"

    def build(self, store):
        make, spread = partial(geometry, store), np.zeros(36)
        pose = make("Pose", make("Point", *self.position), make("Quaternion", *self.quaternion))
        twist = make("Twist", *[make("Vector3", 0.0, 0.0, 0.0)] * 2)
        parts = make("PoseWithCovariance", pose, spread), make("TwistWithCovariance", twist, spread)
        return store.types[self.kind](header(store, self.stamp, "wheel_odom"), self.child, *parts)


@dataclass
class Transform:
    stamp: int
    parent: str
    child: str
    position: Any
    quaternion: Any
    topic: str = "/tf_static"
    kind = "tf2_msgs/msg/TFMessage"

    def build(self, store):
        make = partial(geometry, store)
        pose = make("Transform", make("Vector3", *self.position), make("Quaternion", *self.quaternion))
        link = make("TransformStamped", header(store, self.stamp, self.parent), self.child, pose)
        return store.types[self.kind]([link])


def log_time(index, message):
    """A test may give a message its place in the recording as `logged`, apart from its place in the file."""
    return LOG_START + getattr(message, "logged", index) * LOG_STEP


def serialize(store, message, **options):
    encode = store.serialize_ros1 if store is ROS1 else store.serialize_cdr
    return bytes(encode(message.build(store), message.kind, **options))


def record(writer, store, messages, **options):
    with writer:
        topics = {message.topic: message.kind for message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in topics.items()}
        for index, message in enumerate(messages):
            writer.write(connections[message.topic], log_time(index, message), serialize(store, message, **options))


def write_rosbag2(folder, messages, storage, compression="NONE", **options):
    writer = rosbag2.Writer(folder / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    record(writer, ROS2, messages, **options)
    return folder / "bag"


def write_rosbag1(folder, messages, compression=None, chunk_size=100_000):
    writer = rosbag1.Writer(folder / "drive.bag")
    writer.chunk_threshold = chunk_size
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    record(writer, ROS1, messages)
    return folder / "drive.bag"


def write_mcap(folder, messages, store=ROS2, compression="NONE", chunk_size=100_000, **options):
    profile, encoding, infix = ("ros1", "ros1", "/") if store is ROS1 else ("ros2", "cdr", "/msg/")
    with (folder / "drive.mcap").open("wb") as file:
        writer = mcap.Writer(file, chunk_size=chunk_size, compression=mcap.CompressionType[compression], **options)
        writer.start(profile)
        channels = {}
        for index, message in enumerate(messages):
            if message.topic not in channels:
                schema = writer.register_schema(message.kind.replace("/msg/", infix), f"{profile}msg", b"")
                channels[message.topic] = writer.register_channel(message.topic, encoding, schema)
            time = log_time(index, message)
            writer.add_message(channels[message.topic], time, serialize(store, message), time)
        writer.finish()
    return folder / "drive.mcap"


def write_split(folder, messages, storage):
    """One message a file, numbered from 8 so that the names sort otherwise as text. There is no metadata."""
    (folder / "split").mkdir()
    for index, message in enumerate(messages, start=8):
        (folder / str(index)).mkdir()
        part = next(write_rosbag2(folder / str(index), [message], storage).glob("bag*"))
        part.rename(folder / "split" / f"drive_{index}{part.suffix}")
    return folder / "split"


WRITERS = {
    "mcap": partial(write_rosbag2, storage="MCAP"),
    "mcap-zstd-chunks": partial(write_mcap, compression="ZSTD"),
    "mcap-lz4-chunks": partial(write_mcap, compression="LZ4"),
    "mcap-unchunked": partial(write_mcap, use_chunking=False, use_statistics=False),
    "mcap-zstd-file": partial(write_rosbag2, storage="MCAP", compression="FILE"),
    "mcap-zstd-messages": partial(write_rosbag2, storage="MCAP", compression="MESSAGE"),
    "mcap-split": partial(write_split, storage="MCAP"),
    "mcap-ros1": partial(write_mcap, store=ROS1, compression="ZSTD"),
    "sqlite": partial(write_rosbag2, storage="SQLITE3"),
    "sqlite-big-endian-cdr": partial(write_rosbag2, storage="SQLITE3", little_endian=False),
    "sqlite-zstd-file": partial(write_rosbag2, storage="SQLITE3", compression="FILE"),
    "sqlite-zstd-messages": partial(write_rosbag2, storage="SQLITE3", compression="MESSAGE"),
    "sqlite-split": partial(write_split, storage="SQLITE3"),
    "ros1": write_rosbag1,
    "ros1-bz2": partial(write_rosbag1, compression="BZ2"),
    "ros1-lz4": partial(write_rosbag1, compression="LZ4"),
}
