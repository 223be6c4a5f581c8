"""`scantrack odometry` on folders: its results, and what it does when things go wrong."""

import json
import resource
import signal
import subprocess

import numpy as np
import pytest
from offline import COMMAND, SAMPLE, SECOND, XYZ, Odometry, fail, read_kitti, recast, write_folder, write_kitti
from plyfile import PlyData
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

RESULTS = ["covariances.txt", "map.ply", "overview.png", "poses_kitti.txt", "poses_tum.txt", "summary.json"]
# KITTI's ground truth is that of a camera, with z forward and y down.
CAMERA_FROM_LIDAR = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])


@pytest.fixture
def folder(tmp_path, scans):
    return write_folder(tmp_path / "drive/scans", scans)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def ate(estimate, reference):
    a, b = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (estimate, reference))
    return Rotation.align_vectors(a, b)[1] / np.sqrt(len(a))


def write_tum(path, stamps, poses):
    rows = np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()])
    lines = [
        f"{stamp // SECOND}.{stamp % SECOND:09} {' '.join(map(str, row))}\n"
        for stamp, row in zip(stamps, rows, strict=True)
    ]
    path.write_text("# time x y z qx qy qz qw\n" + "".join(lines))
    return path


def test_the_results_of_the_sample(tmp_path):
    result = Odometry(SAMPLE, tmp_path, "--reference", SAMPLE / "poses.txt")
    summary, truth = result.summary, read_kitti(SAMPLE / "poses.txt")
    assert sorted(contents(tmp_path)) == RESULTS
    assert (summary["backend"], summary["scans"], summary["lost_scans"], summary["unconverged_scans"]) == (
        "cpu",
        len(truth),
        [],
        [],
    )
    assert 0 < summary["compute_ms"]["median"] <= summary["compute_ms"]["p99"]
    assert summary["compute_ms"]["mean"] <= summary["throughput_ms"]
    assert summary["ate_m"] == pytest.approx(ate(result.poses, truth), abs=1e-5) and summary["ate_m"] < 0.2
    assert f"ATE {summary['ate_m']:.3f} m" in result.stdout and "relative error" in result.stdout

    tum = np.loadtxt(tmp_path / "poses_tum.txt")
    np.testing.assert_allclose(tum[:, 0], np.loadtxt(SAMPLE / "times.txt"))
    np.testing.assert_allclose(tum[:, 1:4], result.poses[:, :3, 3])
    np.testing.assert_allclose(Rotation.from_quat(tum[:, 4:]).as_matrix(), result.poses[:, :3, :3], atol=1e-8)

    mapped, last = (PlyData.read(file)["vertex"] for file in (tmp_path / "map.ply", max((SAMPLE / "scans").iterdir())))
    placed = np.c_[last["x"], last["y"], last["z"]] @ result.poses[-1, :3, :3].T + result.poses[-1, :3, 3]
    assert np.median(KDTree(np.c_[mapped["x"], mapped["y"], mapped["z"]]).query(placed)[0]) < 0.5


def test_json_prints_the_summary(tmp_path, folder):
    result = Odometry(folder, tmp_path / "out", "--json")
    assert json.loads(result.stdout) == result.summary


def test_relative_error_is_the_drift_whatever_the_reference_frame(tmp_path, folder, from_ply):
    stretched = from_ply.poses.copy()
    stretched[:, :3, 3] *= 1.25
    for frame, is_fitted in [(np.eye(4), False), (CAMERA_FROM_LIDAR, True)]:
        reference = write_kitti(tmp_path / "reference.txt", frame @ stretched @ frame.T)
        error = Odometry(folder, tmp_path / "out", "--reference", reference).summary["relative_error"]
        assert error["translation_percent"] == pytest.approx(20, abs=0.1) and error["axes_fitted"] == is_fitted


def test_a_tum_reference_is_paired_by_stamp(tmp_path, folder, from_ply):
    far = np.eye(4)
    far[0, 3] = 500
    stamps, poses = [from_ply.stamps[0] - 9 * SECOND, *from_ply.stamps[2:]], np.array([far, *from_ply.poses[2:]])
    summary = Odometry(folder, tmp_path / "out", "--reference", write_tum(tmp_path / "tum.txt", stamps, poses)).summary
    assert summary["compared_scans"] == 4 and summary["ate_m"] < 1e-6

    result = Odometry(folder, tmp_path / "out", "--reference", write_tum(tmp_path / "tum.txt", range(5), poses))
    assert "no pose pairs with a scan's" in result.log and "ate_m" not in result.summary


def test_natural_order_and_where_stamps_come_from(tmp_path, folder, from_ply):
    for file in list(folder.glob("*.ply")):
        file.rename(folder / f"scan {int(file.stem) + 8}.ply")
    (folder / "._scan 8.ply").write_text("left by macOS")
    (folder / "times.txt").rename(folder.parent / "times.txt")
    for source in (folder, folder.parent):
        result = Odometry(source, tmp_path / "out")
        assert np.array_equal(result.poses, from_ply.poses) and result.stamps == from_ply.stamps
    (folder.parent / "times.txt").write_text("0\n0.1\n")
    assert "times.txt: there are 2 times for 6 scans" in fail("odometry", folder, "--out", tmp_path / "out")
    (folder.parent / "times.txt").unlink()
    assert Odometry(folder, tmp_path / "out").stamps == [index * SECOND // 10 for index in range(6)]


@pytest.mark.parametrize("index", [0, 4])
def test_a_corrupt_scan_is_named_and_keeps_its_line(tmp_path, folder, from_ply, index):
    file = folder / f"{index}.ply"
    file.write_bytes(file.read_bytes()[:5000])
    result = Odometry(folder, tmp_path / "out")
    assert result.corrupt == [index] and result.stamps == from_ply.stamps
    assert f"{file}: the header promises" in result.log and str(file) in result.summary["corrupt_scans"][0]["error"]
    assert "corrupt, with a predicted pose: 1 of 6 scans" in result.stdout
    motion, expected = (np.linalg.inv(poses[2]) @ poses[2:] for poses in (result.poses, from_ply.poses))
    np.testing.assert_allclose(motion, expected, atol=0.2)


def test_scans_that_fit_nothing_are_flagged(tmp_path, scans):
    stamps, (_, points) = [stamp for stamp, _ in scans], scans[0]
    useless = [recast(points, XYZ, x=np.nan), points[:0], recast(points, XYZ, z=points["z"] + 70)]
    result = Odometry(
        write_folder(tmp_path / "scans", [*scans[:3], *zip(stamps[3:], useless, strict=True)]), tmp_path / "out"
    )
    assert sorted(result.summary["lost_scans"] + result.summary["unconverged_scans"]) == [3, 4, 5]
    assert np.isfinite(result.poses).all() and "tracking is lost at scan" in result.log


def test_a_new_map_after_tracking_is_lost_is_said(tmp_path, scans):
    elsewhere = recast(scans[0][1], XYZ, z=scans[0][1]["z"] + 70)
    later = [(scans[-1][0] + step * SECOND // 10, elsewhere) for step in range(1, 9)]
    result = Odometry(write_folder(tmp_path / "scans", scans + later), tmp_path / "out")
    (restart,) = result.summary["map_restarts"]
    assert result.summary["lost_scans"] == list(range(len(scans), restart + 1))
    assert f"a new map starts at scan {restart}" in result.log and "new map" in result.stdout


def test_a_run_with_nothing_usable_is_an_error_and_keeps_earlier_results(tmp_path, folder, scans):
    Odometry(folder, tmp_path / "out")
    earlier = contents(tmp_path / "out")
    not_finite = write_folder(tmp_path / "nan", [(stamp, recast(points, XYZ, y=np.nan)) for stamp, points in scans])
    for file in folder.glob("*.ply"):
        file.write_bytes(b"")
    (tmp_path / "empty").mkdir()
    causes = {
        not_finite: "no scan has enough finite points",
        folder: "no scan can be read",
        tmp_path / "empty": "holds no scans",
        tmp_path / "typo": "No such file",
    }
    for source, cause in causes.items():
        assert cause in fail("odometry", source, "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == earlier


def test_faulty_arguments_are_found_before_the_run(tmp_path, folder):
    (tmp_path / "config.yaml").write_text("max_rnage: 50")
    (tmp_path / "poses.txt").write_text("1 2 3")
    out = ["--out", tmp_path / "out"]
    assert "the closest is `max_range`" in fail("odometry", folder, *out, "--config", tmp_path / "config.yaml")
    assert "poses.txt: line 1: expected 12 numbers" in fail(
        "odometry", folder, *out, "--reference", tmp_path / "poses.txt"
    )
    assert "scan files have no TF" in fail("odometry", folder, *out, "--base-frame", "base_link")
    assert "this folder holds the scans" in fail("odometry", folder, "--out", folder)
    assert "poses.txt: this cannot be made a folder" in fail("odometry", folder, "--out", tmp_path / "poses.txt")


def test_ctrl_c_leaves_valid_results_up_to_that_scan(tmp_path, folder, scans):
    (folder / "times.txt").unlink()
    (folder / "6.ply").touch()
    for index in range(7, 5000):
        (folder / f"{index}.ply").symlink_to(folder / "5.ply")
    command = [COMMAND, "odometry", folder, "--out", tmp_path / "out", "--backend", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any("scan 6 gets a predicted pose" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "(interrupted)" in process.communicate()[0] and process.returncode == 130
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["interrupted"] and 7 <= summary["scans"] < 5000
    assert len(read_kitti(tmp_path / "out/poses_kitti.txt")) == summary["scans"]
    assert sorted(contents(tmp_path / "out")) == RESULTS


def test_a_full_disk_is_an_error_and_keeps_earlier_results(tmp_path, folder):
    Odometry(folder, tmp_path / "out")
    earlier = contents(tmp_path / "out")
    (folder / "5.ply").unlink()

    def fill_disk():
        # Writes past this size then fail, as they do on a full disk. The pose files still fit.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    assert "map.ply: File too large" in fail("odometry", folder, "--out", tmp_path / "out", preexec_fn=fill_disk)
    assert contents(tmp_path / "out") == earlier
