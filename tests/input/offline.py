"""Running the command, and the data that the offline tests share."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from plyfile import PlyData, PlyElement

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ.get("SCANTRACK_COMMAND", str(ROOT / "target/debug/scantrack"))
SAMPLE = ROOT / "data/lidar"
OUTSIDE = Path(os.environ.get("SCANTRACK_TEST_DATA", "/nonexistent"))
SECOND = 1_000_000_000
MEMORY_LIMIT = 200 << 20
EPOCH = 1_700_000_000 * SECOND
XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]

needs_outside_data = pytest.mark.skipif(not OUTSIDE.is_dir(), reason="needs the outside data")


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def fail(*arguments, **options):
    """The message of a run that must end in an error, not a panic."""
    result = run(*arguments, **options)
    assert result.returncode == 1, result.stderr
    return result.stderr


def limit_memory():
    """For `preexec_fn`: the command then dies if it allocates what a header claims."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))


def info(path, *arguments):
    return json.loads(succeed("info", path, "--json", *arguments).stdout)


class Odometry:
    """A successful run of `scantrack odometry`, and what it wrote."""

    def __init__(self, source, out, *arguments, threads=1):
        result = succeed("odometry", source, "--out", out, "--backend", "cpu", "--threads", threads, *arguments)
        self.stdout, self.log = result.stdout, result.stderr
        self.poses = read_kitti(out / "poses_kitti.txt")
        self.stamps = [int(line.split()[0].replace(".", "")) for line in (out / "poses_tum.txt").open()]
        self.summary = json.loads((out / "summary.json").read_text())
        self.corrupt = [entry["scan"] for entry in self.summary["corrupt_scans"]]


def read_kitti(path):
    rows = np.loadtxt(path, ndmin=2)
    return np.concatenate([rows, np.tile([0, 0, 0, 1], (len(rows), 1))], axis=1).reshape(-1, 4, 4)


def write_kitti(path, poses):
    np.savetxt(path, poses[:, :3].reshape(-1, 12))
    return path


def read_sequence(folder, count=None):
    """A simulated sequence as (stamp, structured array) pairs, moved to Unix time."""
    stamps = [EPOCH + round(float(line) * SECOND) for line in (folder / "times.txt").open()]
    files = sorted((folder / "scans").glob("*.ply"))[:count]
    return [
        (stamp, np.array(PlyData.read(file)["vertex"].data)) for stamp, file in zip(stamps[:count], files, strict=True)
    ]


def write_ply(path, points, **options):
    PlyData([PlyElement.describe(points, "vertex")], **options).write(path)
    return path


def write_folder(folder, scans):
    folder.mkdir(parents=True)
    for index, (_, points) in enumerate(scans):
        write_ply(folder / f"{index}.ply", points)
    (folder / "times.txt").write_text("".join(f"{stamp // SECOND}.{stamp % SECOND:09}\n" for stamp, _ in scans))
    return folder


def recast(points, dtype, **columns):
    """`points` in another record layout. Fields that it lacks come from `columns`, or are zero."""
    result = np.zeros(len(points), dtype)
    for name in result.dtype.names:
        result[name] = columns.get(name, points[name] if name in points.dtype.names else 0)
    return result


def assert_describes(description, points):
    """`info` must give the count, bounds and mean of the finite ones among `points`."""
    positions = np.stack([points[axis].ravel() for axis in "xyz"], axis=1).astype(float)
    positions = positions[np.isfinite(positions).all(axis=1)]
    assert description["points"] == len(positions)
    assert description["min"] == positions.min(axis=0).tolist()
    assert description["max"] == positions.max(axis=0).tolist()
    np.testing.assert_allclose(description["mean"], positions.mean(axis=0), rtol=1e-9, atol=1e-9)
