"""No run loses what is in its `--out`: not by being stopped, by meeting another run, or by replacing an input."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
from bag_writers import WRITERS, Cloud
from offline import COMMAND, ROOT, SAMPLE, fail, read_kitti, succeed, write_folder
from PIL import Image

TABLE = [ROOT / "data/tpc/events.csv", "--detector", "panda"]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def write_tube(path):
    """A dark tube along y = 20."""
    y, _ = np.mgrid[:40, :60]
    Image.fromarray((220 - 200 * np.exp(-((y - 20) ** 2) / 8)).astype(np.uint8)).save(path)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture
def short(tmp_path, scans):
    return write_folder(tmp_path / "short", scans)


@pytest.fixture(scope="module")
def endless(tmp_path_factory, scans):
    """Its seventh scan is corrupt, so that the log tells when a run is under way."""
    folder = write_folder(tmp_path_factory.mktemp("endless") / "scans", scans)
    (folder / "times.txt").unlink()
    (folder / "6.ply").touch()
    for index in range(7, 20_000):
        (folder / f"{index}.ply").symlink_to(folder / "5.ply")
    return folder


@contextmanager
def started(*arguments, **options):
    command = [COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def under_way(subcommand, endless, out):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with started(subcommand, endless, "--out", out, "--backend", "cpu", preexec_fn=prepare) as process:
        assert any("scan 6 gets a predicted pose" in line for line in process.stderr)
        yield process


def stop(process, how=signal.SIGINT):
    process.send_signal(how)
    stdout, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    return stdout


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("subcommand", ["slam", "odometry"])
def test_unfinished_runs_are_kept_beside_a_finished_one(tmp_path, short, endless, subcommand):
    out = tmp_path / "out"
    succeed(subcommand, short, "--out", out)
    finished = contents(out)
    for name, how in [("unfinished", signal.SIGINT), ("unfinished-2", signal.SIGTERM)]:
        with under_way(subcommand, endless, out) as process:
            assert f"results in {out / name}" in stop(process, how)
        assert contents(out) == finished and summary(out / name)["interrupted"]
    if subcommand == "slam":
        for folder in (out, out / "unfinished"):
            assert "locked on" in succeed("localize", short, "--map", folder, "--out", tmp_path / "found").stdout


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_other_signals_write_what_ctrl_c_does(tmp_path, endless, how):
    with under_way("slam", endless, tmp_path) as process:
        stop(process, how)
    assert len(read_kitti(tmp_path / "poses_kitti.txt")) == summary(tmp_path)["scans"] >= 7
    assert (tmp_path / "map.json").exists() and not list(tmp_path.glob(".*"))


def test_under_nohup_a_run_outlives_its_terminal(tmp_path, short):
    # The run waits for its reference, and until then any signal that it heeds would end it.
    os.mkfifo(reference := tmp_path / "reference")
    arguments = ["odometry", short, "--out", tmp_path / "out", "--reference", reference]
    with started(*arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        with reference.open("w") as pipe:
            process.send_signal(signal.SIGHUP)
            pipe.write((SAMPLE / "poses.txt").read_text())
        assert process.wait(60) == 0


@contextmanager
def stuck_with_partial_files(tmp_path):
    """`tracks`, with its tables begun, waiting on a pipe that nothing writes to."""
    os.mkfifo(pipe := tmp_path / "never.csv")
    with started("tracks", TABLE[0], pipe, *TABLE[1:], "--out", tmp_path / "out") as process:
        writers = []

        def is_reading():
            try:
                writers.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
            except OSError:
                return False
            return True

        wait_for(is_reading)
        assert list((tmp_path / "out").glob(".partial*"))
        yield process
        os.close(*writers)


def test_a_second_ctrl_c_stops_at_once_and_leaves_nothing(tmp_path):
    with stuck_with_partial_files(tmp_path) as process:
        wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert process.returncode in (130, -signal.SIGINT) and contents(tmp_path / "out") == {}


def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    with stuck_with_partial_files(tmp_path) as process:
        process.kill()
    succeed("tracks", *TABLE, "--out", tmp_path / "out")
    assert not list((tmp_path / "out").glob(".*"))


@pytest.mark.parametrize("kind", ["mcap-zstd-file", "sqlite-zstd-file"])
def test_a_run_stopped_while_it_unpacks_leaves_nothing_in_tmpdir(tmp_path, scans, kind):
    packed = next(WRITERS[kind](tmp_path, [Cloud(*scan) for scan in scans]).glob("*.zstd"))
    os.mkfifo(pipe := tmp_path / packed.name)
    (scratch := tmp_path / "scratch").mkdir()
    with started("info", pipe, env={"TMPDIR": str(scratch)}) as process, pipe.open("wb", buffering=0) as writer:
        # More than a pipe holds, so that unpacking has begun by the time this returns.
        writer.write(packed.read_bytes()[:-1000])
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert contents(scratch) == {}


def test_a_second_run_into_one_folder_is_refused(tmp_path, short, endless):
    with under_way("slam", endless, tmp_path / "out") as process:
        for command in (["slam", short], ["odometry", short], ["tracks", *TABLE], ["simulate", "tpc"]):
            assert "another run is writing here" in fail(*command, "--out", tmp_path / "out")
        stop(process)
    succeed("slam", short, "--out", tmp_path / "out")


def test_no_other_command_writes_into_a_map(tmp_path, short):
    succeed("slam", short, "--out", out := tmp_path / "map")
    saved = contents(out)
    write_tube(tmp_path / "slice.png")
    for command in (["odometry", short], ["tracks", *TABLE], ["trace", tmp_path / "slice.png", "--seed", "30,20"]):
        assert "a map is saved here" in fail(*command, "--out", out)
    assert contents(out) == saved
    assert "a saved map, not a recording" in fail("odometry", out, "--out", tmp_path / "poses")


def test_the_simulator_spares_a_recording(short):
    before = contents(short)
    assert "it holds scans" in fail("simulate", "lidar", "--scans", 1, "--out", short)
    assert contents(short) == before


def test_an_input_is_never_replaced_by_a_result(tmp_path, short):
    succeed("odometry", short, "--out", out := tmp_path / "out")
    (tmp_path / "link.txt").symlink_to(out / "poses_tum.txt")
    (out / "map.yaml").write_text("max_range: 50\n")
    (out / "trace.swc").write_text("1 2 0 0 0 1 -1\n2 2 9 0 0 1 1\n")
    shutil.copy(TABLE[0], out / "clusters.csv")
    write_tube(image := out / "patches.png")
    before = contents(out)
    for command in [
        ["odometry", short, "--reference", out / "poses_kitti.txt"],
        ["odometry", short, "--reference", tmp_path / "link.txt"],
        ["odometry", out / "../out/map.ply"],
        ["slam", short, "--config", out / "map.yaml"],
        ["tracks", out / "clusters.csv", *TABLE[1:]],
        ["trace", image, "--seed", "30,20", "--reference", out / "trace.swc"],
    ]:
        assert "the results would replace this input" in fail(*command, "--out", out)
    assert "the results would replace this input" in fail("template-cost", image, "--winner", image)
    assert contents(out) == before
