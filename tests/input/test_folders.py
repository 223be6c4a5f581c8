"""Folders of scans as data sets and scripts leave them: the clean folder's result, or a message with the cause."""

import numpy as np
import pytest
from offline import EPOCH, SECOND, XYZ, Odometry, assert_describes, fail, info, recast, write_folder, write_ply

PERIOD = SECOND // 10


def floats(points, *more):
    columns = [points[axis] for axis in "xyz"] + [np.broadcast_to(column, len(points)) for column in more]
    return np.stack(columns, axis=1).astype("<f4")


@pytest.mark.parametrize(
    "name",
    [lambda stamp: f"{stamp // 1000 / 1e6}", lambda stamp: f"cloud_{stamp // SECOND}_{stamp % SECOND}", str],
    ids=["decimal", "seconds and nanoseconds", "nanoseconds"],
)
def test_scans_named_by_their_stamps_are_ordered_and_stamped_by_them(tmp_path, scans, name):
    stamps = [EPOCH + 750_000_000 + index * (PERIOD + 2_500_000) for index in range(len(scans))]
    stamped = [(stamp, points) for stamp, (_, points) in zip(stamps, scans, strict=True)]
    clean = Odometry(write_folder(tmp_path / "clean", stamped), tmp_path / "out")
    (tmp_path / "named").mkdir()
    for stamp, points in stamped:
        write_ply(tmp_path / "named" / f"{name(stamp)}.ply", points)
    write_ply(tmp_path / "named/merged.ply", scans[0][1])
    (tmp_path / "times.txt").write_text("1\n2\n3\n4\n5\n6\n7\n")
    result = Odometry(tmp_path / "named", tmp_path / "out")
    assert result.stamps == stamps and np.array_equal(result.poses, clean.poses)
    assert "merged.ply: the scans are named by their stamps, and this is not" in result.log


def test_a_scan_in_two_formats_counts_once(tmp_path, scans, from_ply):
    folder = write_folder(tmp_path / "scans", scans)
    for index, (_, points) in enumerate(scans):
        floats(points, 1).tofile(folder / f"{index:06}.bin")
    result = Odometry(folder, tmp_path / "out")
    assert np.array_equal(result.poses, from_ply.poses) and "mixes formats (6 .ply, 6 .bin)" in result.log


@pytest.mark.parametrize("width", [3, 4, 5, 6])
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_width_of_a_bin_file_is_told_from_its_values(tmp_path, scans, width, shuffled):
    # This many points are a whole number of points at every width.
    points = scans[0][1][:4200]
    points = np.random.default_rng(0).permutation(points) if shuffled else points
    floats(points, *[points["time"], np.arange(len(points)) % 32, 0][: width - 3]).tofile(tmp_path / "0.bin")
    description = info(tmp_path / "0.bin")
    assert len(description["fields"]) == width
    assert_describes(description, points)


def test_doubles_in_a_bin_file_are_refused(tmp_path, scans):
    floats(scans[0][1], 1).astype("<f8").tofile(tmp_path / "0.bin")
    assert "float64" in fail("info", tmp_path / "0.bin")


@pytest.mark.parametrize(
    ("times", "oddity"),
    [
        ("0 100 200 300 400 500", "100 s apart; are the times in milliseconds"),
        ("7 7 7 7 7 7", "stays the same at 5 of 6 scans"),
        ("5.5 5.4 5.3 5.2 5.1 5", "goes backwards at 5 of 6 scans"),
        ("0 0.1 0.3 0.2 0.4 0.5", "goes backwards at 1 of 6 scans, first at scan 3"),
    ],
)
def test_odd_times_are_named(tmp_path, scans, times, oddity):
    folder = write_folder(tmp_path / "scans", scans)
    (folder / "times.txt").write_text(times.replace(" ", "\n"))
    (warning,) = [line for line in Odometry(folder, tmp_path / "out").log.splitlines() if oddity in line]
    assert "WARN" in warning and "times.txt" in warning


@pytest.mark.parametrize(("name", "level"), [("scans", "INFO"), ("second_drive", "WARN")])
def test_times_from_the_folder_above_are_named(tmp_path, scans, name, level):
    folder = write_folder(tmp_path / name, scans)
    (folder / "times.txt").rename(tmp_path / "times.txt")
    assert f"{level} the stamps are from {tmp_path}/times.txt" in Odometry(folder, tmp_path / "out").log


def test_kitti_raw_data_from_any_of_its_folders(tmp_path, scans):
    data = tmp_path / "2011_09_26_drive_0001_sync/velodyne_points/data"
    data.mkdir(parents=True)
    for index, (_, points) in enumerate(scans):
        floats(points, 0.5).tofile(data / f"{index:010}.bin")
    times = np.datetime64("2011-09-26T13:02:59.764389445") + np.arange(len(scans)) * np.timedelta64(104, "ms")
    (data.parent / "timestamps.txt").write_text("".join(f"{time}\n".replace("T", " ") for time in times))
    stamps = times.astype(int).tolist()
    clean = [(stamp, recast(points, XYZ)) for stamp, (_, points) in zip(stamps, scans, strict=True)]
    expected = Odometry(write_folder(tmp_path / "clean", clean), tmp_path / "out").poses
    for folder in (data, data.parent, data.parent.parent):
        result = Odometry(folder, data.parent)
        assert result.stamps == stamps and np.array_equal(result.poses, expected) and "WARN" not in result.log
