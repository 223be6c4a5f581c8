"""Between numpy and ROS messages. Poses are 4x4 matrices, and stamps are nanoseconds."""

import array

import numpy as np
from bag_writers import DATATYPES
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from offline import SECOND
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage


def header(stamp, frame):
    return Header(stamp=Time(sec=stamp // SECOND, nanosec=stamp % SECOND), frame_id=frame)


def stamp_of(message):
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec


def cloud(stamp, points, frame="lidar"):
    fields = [
        PointField(name=name, offset=offset, datatype=DATATYPES[dtype.str[1:]], count=1)
        for name, (dtype, offset) in points.dtype.fields.items()
    ]
    return PointCloud2(
        header=header(stamp, frame),
        height=1,
        width=len(points),
        fields=fields,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=array.array("B", points.tobytes()),
    )


def points_of(message):
    codes = {number: code for code, number in DATATYPES.items()}
    layout = {
        "names": [field.name for field in message.fields],
        "formats": ["<" + codes[field.datatype] for field in message.fields],
        "offsets": [field.offset for field in message.fields],
        "itemsize": message.point_step,
    }
    return np.frombuffer(message.data, np.dtype(layout))


def positions(points):
    return np.stack([points[axis] for axis in "xyz"], axis=1)


def rigid(position=(0, 0, 0), degrees=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), position
    return pose


def vector_of(vector):
    return np.array([vector.x, vector.y, vector.z])


def matrix(message):
    """Of an Odometry, a Pose or a TransformStamped, and of what wraps a Pose."""
    while hasattr(message, "pose"):
        message = message.pose
    if hasattr(message, "transform"):
        position, rotation = message.transform.translation, message.transform.rotation
    else:
        position, rotation = message.position, message.orientation
    pose = rigid(vector_of(position))
    pose[:3, :3] = Rotation.from_quat([*vector_of(rotation), rotation.w]).as_matrix()
    return pose


def pose_message(pose):
    x, y, z, w = map(float, Rotation.from_matrix(pose[:3, :3]).as_quat())
    position = Point(**dict(zip("xyz", map(float, pose[:3, 3]), strict=True)))
    return Pose(position=position, orientation=Quaternion(x=x, y=y, z=z, w=w))


def tf(stamp, parent, child, pose):
    message = pose_message(pose)
    translation = Vector3(x=message.position.x, y=message.position.y, z=message.position.z)
    transform = Transform(translation=translation, rotation=message.orientation)
    return TFMessage(
        transforms=[TransformStamped(header=header(stamp, parent), child_frame_id=child, transform=transform)]
    )


def links(tf_messages, parent, child):
    """The transforms from `parent` to `child`, by stamp."""
    heard = (link for message in tf_messages for link in message.transforms)
    return {
        stamp_of(link): matrix(link) for link in heard if (link.header.frame_id, link.child_frame_id) == (parent, child)
    }


def frame_pairs(tf_messages):
    return {(link.header.frame_id, link.child_frame_id) for message in tf_messages for link in message.transforms}
