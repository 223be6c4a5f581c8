"""Runs one peer over exported scans in a process of its own, so that its peak memory is its own. Prints JSON."""

import json
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Takes a scan's stamp in seconds, its points and their times (empty where there are none), and gives its pose.
Odometry = Callable[[float, Array, Array], Array]

# The peers' own odometry examples use these.
VOXEL_SIZE = 0.25
MAX_DISTANCE = 1.0
NEIGHBOURS = 10
TREE_PAIRS = 20


def scans(folder: Path) -> Iterator[tuple[Array, Array]]:
    for path in sorted(folder.glob("*.ply")):
        header, _, body = path.read_bytes().partition(b"end_header\n")
        names = [line.split()[-1] for line in header.decode().splitlines() if line.startswith("property")]
        rows = np.frombuffer(body, "<f4").reshape(-1, len(names)).astype(np.float64)
        rows = rows[np.isfinite(rows).all(axis=1)]
        yield np.ascontiguousarray(rows[:, :3]), rows[:, [name == "time" for name in names]].ravel()


def kiss_icp(threads: int) -> Odometry:
    from kiss_icp.config import load_config
    from kiss_icp.kiss_icp import KissICP

    config = load_config(None)
    config.registration.max_num_threads = threads
    odometry = KissICP(config)

    def process(_stamp: float, points: Array, times: Array) -> Array:
        odometry.register_frame(points, times)
        return np.array(odometry.last_pose)

    return process


def rko_lio(threads: int, folder: Path) -> Odometry:
    from rko_lio.config import LIOConfig
    from rko_lio.lio import LIO

    odometry = LIO(LIOConfig(max_num_threads=threads, deskew=next(scans(folder))[1].size > 0))
    samples = deque(np.loadtxt(folder / "imu.csv", delimiter=",", skiprows=1))
    imu_from_lidar = np.eye(4)
    if (mount := folder / "imu_from_lidar.txt").exists():
        imu_from_lidar[:3] = np.loadtxt(mount).reshape(-1, 4)[:3]
    lidar_from_imu = np.linalg.inv(imu_from_lidar)

    def process(stamp: float, points: Array, times: Array) -> Array:
        start, end = (round((stamp + time) * 1e9) for time in ((times.min(), times.max()) if times.size else (0, 0)))
        while samples and samples[0][0] * 1e9 < end:
            sample = samples.popleft()
            odometry.add_imu_measurement(sample[4:7], sample[1:4], round(sample[0] * 1e9), lidar_from_imu)
        stamps = ((stamp + times) * 1e9).astype(np.int64) if times.size else np.full(len(points), end)
        odometry.register_scan(points, stamps, None, start, end)
        return np.array(odometry.pose())

    return process


def scan_to_scan(prepare: Callable[[Array], Any], align: Callable[[Any, Any, Array], Array]) -> Odometry:
    """Aligns each scan to the one before, starting from the last step."""
    previous, pose, step = None, np.eye(4), np.eye(4)

    def process(_stamp: float, points: Array, _times: Array) -> Array:
        nonlocal previous, pose, step
        current = prepare(points)
        if previous is not None:
            step = align(current, previous, step)
            pose = pose @ step
        previous = current
        return pose

    return process


def small_gicp(threads: int) -> Odometry:
    import small_gicp as peer

    def align(source: Any, target: Any, start: Array) -> Array:
        fit = peer.align(target[0], source[0], target[1], start, "GICP", MAX_DISTANCE, num_threads=threads)
        return np.array(fit.T_target_source)

    return scan_to_scan(lambda points: peer.preprocess_points(points, VOXEL_SIZE, NEIGHBOURS, threads), align)


def cupoch(_threads: int) -> Odometry:
    import cupoch as peer

    def prepare(points: Array) -> Any:
        cloud = peer.geometry.PointCloud()
        cloud.points = peer.utility.Vector3fVector(points.astype(np.float32))
        cloud = cloud.voxel_down_sample(VOXEL_SIZE)
        cloud.estimate_normals(peer.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
        return cloud

    def align(source: Any, target: Any, start: Array) -> Array:
        method = peer.registration.TransformationEstimationPointToPlane()
        fit = peer.registration.registration_icp(source, target, MAX_DISTANCE, start.astype(np.float32), method)
        return np.array(fit.transformation, np.float64)

    return scan_to_scan(prepare, align)


def time_odometry(process: Odometry, folder: Path) -> dict[str, Any]:
    milliseconds, poses = [], []
    for stamp, (points, times) in zip(np.loadtxt(folder / "times.txt"), scans(folder), strict=True):
        started = time.perf_counter()
        pose = process(stamp, points, times)
        milliseconds.append((time.perf_counter() - started) * 1e3)
        poses.append(pose[:3].ravel().tolist())
    return {"ms": milliseconds, "poses": poses}


def time_cupy_knn(folder: Path) -> dict[str, Any]:
    import cupy

    # cupy-knn asks for C++11, which the headers of current CUDA releases refuse.
    raw_module = cupy.RawModule
    cupy.RawModule = lambda options, **rest: raw_module(
        options=tuple(option.replace("c++11", "c++17") for option in options), **rest
    )
    from cupy_knn import LBVHIndex

    index, build, search = LBVHIndex(), [], []
    index.prepare_knn_default(1)
    clouds = [points.astype(np.float32) for points, _ in islice(scans(folder), TREE_PAIRS + 1)]
    for points, queries in pairwise(clouds):
        started = time.perf_counter()
        index.build(points)
        built = time.perf_counter()
        for answers in index.query_knn(queries)[:2]:
            answers.get()
        build.append((built - started) * 1e3)
        search.append((time.perf_counter() - built) * 1e3)
    return {"build_ms": build, "search_ms": search}


def main() -> None:
    name, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    peers: dict[str, Callable[[int], Odometry]] = {
        "kiss-icp": kiss_icp,
        "rko-lio": partial(rko_lio, folder=folder),
        "small-gicp": small_gicp,
        "cupoch": cupoch,
    }
    print(json.dumps(time_cupy_knn(folder) if name == "cupy-knn" else time_odometry(peers[name](threads), folder)))


if __name__ == "__main__":
    main()
