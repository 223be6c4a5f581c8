"""A lidar node with a driver's publisher, and its poses."""

from client import RELIABLE
from messages import cloud, matrix
from nav_msgs.msg import Odometry
from numpy.linalg import inv
from offline import read_kitti, read_sequence, succeed
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage


def simulate(folder, *options):
    """A small lidar's scans, and its true poses from the first."""
    succeed("simulate", "lidar", "--out", folder, "--beams", 16, "--columns", 256, *options)
    poses = read_kitti(folder / "poses.txt")
    return read_sequence(folder), inv(poses[0]) @ poses


class LidarLink:
    def __init__(self, ros, *ros_arguments, node="odometry_node", topic="points", qos=RELIABLE, **parameters):
        self.ros = ros
        self.odom, self.tf = ros.listen(Odometry, "odom"), ros.listen(TFMessage, "/tf")
        self.process = ros.start(node, *ros_arguments, **parameters)
        self.publisher = ros.publisher(PointCloud2, topic, qos)

    def send(self, stamp, points):
        """The answer to one scan."""
        return self.ros.ask(self.publisher, cloud(stamp, points), self.odom)

    def play(self, scans):
        """The poses of scans that are sent in lock-step."""
        return [matrix(self.send(stamp, points)) for stamp, points in scans]
