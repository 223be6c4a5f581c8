"""Under fast rotation, deskew at least halves the error, however the driver writes time."""

import re

import numpy as np
import pytest
from bag_writers import Cloud, write_mcap
from offline import (
    OUTSIDE,
    SECOND,
    XYZ,
    Odometry,
    info,
    needs_outside_data,
    read_kitti,
    read_sequence,
    recast,
    succeed,
    write_kitti,
)

PERIOD = SECOND // 10
# The lidar's own clock, where it is not synchronised with the host's.
SINCE_BOOT = 4321 * SECOND

# Each takes a point's time in nanoseconds from the start of its sweep and on the stamp's clock, and gives the fields.
# Those that are marked are stamped at the end of the sweep.
CONVENTIONS = {
    "velodyne": (False, "`time` in seconds, relative", lambda offset, _: {"time": (offset / SECOND).astype("f4")}),
    "velodyne-negative": (
        True,
        "`time` in seconds, relative",
        lambda offset, _: {"time": ((offset - PERIOD) / SECOND).astype("f4")},
    ),
    "ouster": (False, "`t` in nanoseconds, relative", lambda offset, _: {"t": offset.astype("u4")}),
    "ouster-float": (False, "`t` in nanoseconds, relative", lambda offset, _: {"t": offset.astype("f4")}),
    "hesai": (False, "`timestamp` in seconds, absolute", lambda _, time: {"timestamp": time / SECOND}),
    "hesai-own-clock": (
        False,
        "`timestamp` in seconds, on another clock",
        lambda offset, _: {"timestamp": (SINCE_BOOT + offset) / SECOND},
    ),
    "robosense": (True, "`timestamp` in seconds, absolute", lambda _, time: {"timestamp": time / SECOND}),
    "livox": (False, "`timestamp` in nanoseconds, absolute", lambda _, time: {"timestamp": time.astype("f8")}),
    "livox-offset": (
        False,
        "`offset_time` in nanoseconds, relative",
        lambda offset, _: {"offset_time": offset.astype("u4")},
    ),
    "luminar": (
        True,
        "`time_sec` with `time_nsec` in seconds, absolute",
        lambda _, time: {"time_sec": (time // SECOND).astype("u4"), "time_nsec": (time % SECOND).astype("u4")},
    ),
    "luminar-bytes": (
        False,
        "`timestamp` in nanoseconds, absolute",
        lambda _, time: {"timestamp": time.view("u1").reshape(-1, 8)},
    ),
}


@pytest.fixture(scope="module")
def swing(tmp_path_factory):
    """Scans of a sensor that turns fast, and its true poses at the start of each sweep and at the end of the last."""
    folder = tmp_path_factory.mktemp("swing")
    shape = ["--scene", "rooms", "--motion", "fast-rotation", "--scans", 31, "--beams", 16, "--columns", 256]
    succeed("simulate", "lidar", "--out", folder, *shape)
    return read_sequence(folder)[:-1], read_kitti(folder / "poses.txt")


def run_with(folder, swing, is_end_stamped, fields, *arguments):
    scans, truth = swing
    messages = []
    for start, points in scans:
        offset = np.round(points["time"].astype(float) * SECOND).astype("i8")
        columns = fields(offset, start + offset)
        layout = XYZ + [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
        messages.append(Cloud(start + is_end_stamped * PERIOD, recast(points, layout, **columns)))
    reference = write_kitti(folder / "truth.txt", truth[1:] if is_end_stamped else truth[:-1])
    return Odometry(write_mcap(folder, messages), folder / "out", "--reference", reference, *arguments)


@pytest.fixture(scope="module")
def without_time(tmp_path_factory, swing):
    return {
        at_end: run_with(tmp_path_factory.mktemp("absent"), swing, at_end, lambda *_: {}) for at_end in (False, True)
    }


@pytest.mark.parametrize("driver", CONVENTIONS)
def test_deskew_halves_the_error(tmp_path, swing, without_time, driver):
    is_end_stamped, found, fields = CONVENTIONS[driver]
    result = run_with(tmp_path, swing, is_end_stamped, fields)
    assert result.summary["ate_m"] <= without_time[is_end_stamped].summary["ate_m"] / 2
    assert result.log.count("per-point time") == 1
    assert found in result.log and "deskew is on" in result.log


def test_absent_time_is_said_once(without_time):
    assert without_time[False].log.count("per-point time: none found; deskew is off") == 1


def test_deskew_can_be_turned_off(tmp_path, swing, without_time):
    (tmp_path / "config.yaml").write_text("deskew: false")
    result = run_with(tmp_path, swing, False, CONVENTIONS["ouster"][2], "--config", tmp_path / "config.yaml")
    assert "deskew is off, as configured" in result.log
    assert np.array_equal(result.poses, without_time[False].poses)


@needs_outside_data
@pytest.mark.parametrize(
    ("file", "found", "sweep_ms"),
    [
        ("lidar/ouster-128/scans/000001.ply", "`t` in nanoseconds, relative", 99.9),
        ("lidar/norlab-still/scans/000001.ply", "`t` in nanoseconds, relative", 99.7),
        ("formats/SensorsCalibration/2021-10-26-16-21-29-468.pcd", "`timestamp` in seconds, on another clock", 99.9),
        ("formats/nebula/1673400472138016708.pcd", "`time_stamp` in nanoseconds, relative", 1.3),
    ],
)
def test_real_drivers(file, found, sweep_ms):
    description = info(OUTSIDE / file)["time"]
    assert description.startswith(found)
    # The extent is that of a sample of the points.
    assert [int(ms) for ms in re.findall(r"[+-]\d+", description)] == pytest.approx(
        [0, sweep_ms], abs=sweep_ms / 30 + 0.5
    )
