"""Runs scantrack and its peers on the same scans, and prints time, accuracy and peak memory."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np

# Each with whether it needs a GPU.
PEERS = {"kiss-icp": False, "rko-lio": False, "small-gicp": False, "cupoch": True, "cupy-knn": True}
LONG_RUN_SCANS = 1000


@dataclass
class Finished:
    stdout: str
    seconds: float
    peak_mb: float


class Row(NamedTuple):
    name: str
    median_ms: float
    throughput_ms: float
    error: str
    peak_mb: int


def run(*command: object) -> Finished:
    """Raises ChildProcessError with the last line of stderr."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        child = subprocess.Popen([str(word) for word in command], stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if status != 0:
            raise ChildProcessError((stderr.read().strip() or f"exit status {status}").splitlines()[-1])
        return Finished(stdout.read(), seconds, usage.ru_maxrss / 1024)


def trajectory_error(poses: Any, reference: Path | None) -> str:
    """The RMSE of positions after rigid alignment."""
    if reference is None:
        return "-"
    estimated = np.reshape(poses, (-1, 3, 4))[:, :, 3]
    true = np.loadtxt(reference).reshape(-1, 3, 4)[: len(estimated), :, 3]
    estimated, true = estimated - estimated.mean(axis=0), true - true.mean(axis=0)
    u, _, v = np.linalg.svd(true.T @ estimated)
    u[:, 2] *= np.linalg.det(u @ v)
    return f"{np.sqrt(np.mean(np.sum((estimated @ (u @ v).T - true) ** 2, axis=1))):.3f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title:<26}" + "".join(f"{name:>14}" for name in header))
    for label, *cells in rows:
        print(f"{label:<26}" + "".join(f"{c:>14.3f}" if isinstance(c, float) else f"{c!s:>14}" for c in cells))


class Contest:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.work, self.scans = arguments, work, work / "scans"
        if arguments.input is None:
            dense = ["--beams", 64, "--columns", 2000, "--no-skew", "--scans", arguments.scans]
            run(arguments.scantrack, "simulate", "lidar", "--out", work / "simulated", *dense)
            arguments.input, arguments.reference = work / "simulated/scans", work / "simulated/poses.txt"
        self.inside = json.loads(
            run(arguments.bench, arguments.input, arguments.scans, arguments.threads, self.scans).stdout
        )
        self.backends = {measured["backend"]: measured for measured in self.inside["backends"]}
        (self.scans / "times.txt").write_text("".join(f"{stamp / 1e9:.9f}\n" for stamp in self.inside["stamps_ns"]))
        for name in ("imu.csv", "imu_from_lidar.txt"):
            beside = [folder / name for folder in (arguments.input, arguments.input.parent)]
            if file := next(filter(Path.is_file, beside), None):
                shutil.copy(file, self.scans)
        self.has_imu = (self.scans / "imu.csv").exists()

    def scantrack(self, scans: Path, backend: str, *flags: str) -> tuple[dict[str, Any], Finished]:
        options = ["--out", self.work / "out", "--backend", backend, "--threads", self.arguments.threads]
        finished = run(self.arguments.scantrack, "odometry", scans, *options, *flags)
        return json.loads((self.work / "out/summary.json").read_text()), finished

    def peer(self, name: str) -> tuple[dict[str, Any], Finished] | None:
        if name not in self.arguments.peers or (PEERS[name] and "cuda" not in self.backends):
            return None
        if name == "rko-lio" and not self.has_imu:
            print("rko-lio did not run: there is no imu.csv beside the scans")
            return None
        try:
            finished = run(
                sys.executable, Path(__file__).with_name("peer.py"), name, self.scans, self.arguments.threads
            )
        except ChildProcessError as error:
            print(f"{name} did not run: {error}")
            return None
        # Some peers print too.
        return json.loads(next(line for line in finished.stdout.splitlines() if line.startswith("{"))), finished

    def playlist(self, name: str, length: int) -> Path:
        """A folder of links that plays the scans forth and back."""
        files = sorted(self.scans.glob("*.ply"))
        there_and_back = files + files[-2:0:-1]
        (self.work / name).mkdir()
        for index in range(length):
            (self.work / name / f"{index}.ply").symlink_to(there_and_back[index % len(there_and_back)])
        return self.work / name

    def odometry_round(self) -> Iterator[Row]:
        for backend, with_imu in product(self.backends, [False, True] if self.has_imu else [False]):
            summary, finished = self.scantrack(self.scans, backend, *([] if with_imu else ["--imu", "off"]))
            error = trajectory_error(np.loadtxt(self.work / "out/poses_kitti.txt"), self.arguments.reference)
            name = f"scantrack {backend}" + (", IMU" if with_imu else "")
            yield Row(name, summary["compute_ms"]["median"], summary["throughput_ms"], error, round(finished.peak_mb))
        for name in ("kiss-icp", "rko-lio", "small-gicp", "cupoch"):
            if outcome := self.peer(name):
                # A peer's first two scans may compile its kernels.
                ms, error = outcome[0]["ms"][2:], trajectory_error(outcome[0]["poses"], self.arguments.reference)
                yield Row(name, median(ms), mean(ms), error, round(outcome[1].peak_mb))

    def odometry(self) -> None:
        """The contenders take turns, so that a busy spell of the machine does not fall on one alone."""
        runs = [row for _ in range(self.arguments.repeats) for row in self.odometry_round()]
        rows = []
        for name in dict.fromkeys(row.name for row in runs):
            own = sorted((row for row in runs if row.name == name), key=lambda row: row.throughput_ms)
            rows.append([*own[len(own) // 2], own[-1].throughput_ms])
        table("odometry", ["median ms", "throughput ms", "ATE m", "peak host MB", "worst run, ms"], rows)

    def trees(self) -> None:
        trees = {f"scantrack {backend}": measured["tree"] for backend, measured in self.backends.items()}
        if outcome := self.peer("cupy-knn"):
            trees["cupy-knn"] = outcome[0]
        rows = [[name, median(tree["build_ms"]), median(tree["search_ms"])] for name, tree in trees.items()]
        table("kd-tree, medians", ["build ms", "search ms"], rows)

    def stages(self, backend: str) -> None:
        """A floor is the stage's fixed cost times its rounds; preparing on the GPU adds the bare upload."""
        measured, count, rows = self.backends[backend], len(self.inside["points"]), []
        calls, fixed = measured["profile"]["calls"], [call for floor in measured["floors"] for call in floor["calls"]]
        for stage in dict.fromkeys(call["stage"] for call in calls):
            rounds = sum(call["rounds"] for call in calls if call["stage"] == stage) / count
            each = min((call["ms"] / call["rounds"] for call in fixed if call["stage"] == stage), default=0.0)
            each += (measured["upload_ms"] or 0.0) if stage == "prepare" else 0.0
            rows.append(
                [stage, sum(call["ms"] for call in calls if call["stage"] == stage) / count, each * rounds, rounds]
            )
        table(f"stages on {backend}, a scan", ["mean ms", "floor ms", "rounds"], rows)

    def scaling(self) -> None:
        def growth(measured: dict[str, Any]) -> list[float]:
            whole, tenth = (
                sum(call["ms"] for call in measured[key]["calls"]) for key in ("profile", "profile_of_a_tenth")
            )
            trees = measured["tree"], measured["tree_of_a_tenth"]
            return [
                whole / tenth,
                *(median(trees[0][key]) / median(trees[1][key]) for key in ("build_ms", "search_ms")),
            ]

        rows = [[backend, *growth(measured)] for backend, measured in self.backends.items()]
        table("time at 10 x the points", ["odometry", "tree build", "tree search"], rows)

    def gpu_figures(self) -> None:
        summary, _ = self.scantrack(self.playlist("long", LONG_RUN_SCANS), "cuda")
        _, single = self.scantrack(self.playlist("single", 1), "cuda")
        rows = [[f"{name} ms of {LONG_RUN_SCANS} scans", summary["compute_ms"][name]] for name in ("median", "p99")]
        rows.append(["throughput ms of those", summary["throughput_ms"]])
        rows.append(["device MB", self.backends["cuda"]["profile"]["device_bytes"] / 1e6])
        rows.append(["a whole one-scan run, s", single.seconds])
        table("on the GPU", [], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="a folder of scans or a bag (default: a simulated drive)")
    parser.add_argument("--reference", type=Path, help="its true poses, in KITTI format")
    parser.add_argument("--scans", type=int, default=100, help="the most scans to use (default: 100)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for all contenders alike")
    parser.add_argument("--repeats", type=int, default=3, help="of each odometry; the median counts (default: 3)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="(default: all that can run)")
    parser.add_argument("--scantrack", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--bench", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        contest = Contest(arguments, Path(work))
        points = contest.inside["points"]
        print(f"{len(points)} scans of {median(points):.0f} points, {arguments.threads} threads")
        contest.odometry()
        contest.trees()
        for backend in contest.backends:
            contest.stages(backend)
        contest.scaling()
        if "cuda" in contest.backends:
            contest.gpu_figures()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
