"""A lidar node with an IMU beside it."""

import numpy as np
from client import LATCHED, RELIABLE
from geometry_msgs.msg import Vector3
from lidar_link import LidarLink
from messages import header, tf
from offline import EPOCH, SECOND
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

# From a scan's stamp to past the end of its sweep, at any time offset that the filter may try.
REACH = SECOND // 4


def read_imu(folder):
    """(stamp, angular velocity, acceleration) of each sample, moved to Unix time; and `imu_from_lidar`."""
    rows = np.loadtxt(folder / "imu.csv", delimiter=",", skiprows=1)
    extrinsic = np.vstack([np.loadtxt(folder / "imu_from_lidar.txt").reshape(-1, 4)[:3], [0, 0, 0, 1]])
    return [(EPOCH + round(row[0] * SECOND), row[1:4], row[4:]) for row in rows], extrinsic


def imu_message(stamp, rate, force, frame="imu"):
    rate, force = (Vector3(**dict(zip("xyz", map(float, vector), strict=True))) for vector in (rate, force))
    return Imu(header=header(stamp, frame), angular_velocity=rate, linear_acceleration=force)


class ImuLink(LidarLink):
    def __init__(self, ros, samples, imu_from_lidar, imu_qos=RELIABLE, ros_arguments=(), **parameters):
        super().__init__(ros, *ros_arguments, **parameters)
        self.static = ros.publisher(TFMessage, "/tf_static", LATCHED)
        if imu_from_lidar is not None:
            self.static.publish(tf(0, "lidar", "imu", np.linalg.inv(imu_from_lidar)))
        self.samples, self.imu = list(samples), ros.publisher(Imu, "imu", imu_qos)

    def send_imu_through(self, stamp):
        while self.samples and self.samples[0][0] <= stamp:
            self.imu.publish(imu_message(*self.samples.pop(0)))

    def send(self, stamp, points):
        self.send_imu_through(stamp + REACH)
        return super().send(stamp, points)
