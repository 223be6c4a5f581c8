"""Prints the median time of a scan from numpy beside that of the command, which is Rust alone."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import scantrack

LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "float32 N×3": np.copy,
    "float32 N×4": lambda points: np.pad(points, ((0, 0), (0, 1))),
    "float64 N×3 (converted)": lambda points: points.astype(np.float64),
}


def command_ms(source: str, backend: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        arguments = ["odometry", source, "--imu", "off", "--backend", backend, "--out", out, "--json"]
        summary = subprocess.run([sys.executable, "-m", "scantrack", *arguments], capture_output=True, check=True)
    return float(json.loads(summary.stdout)["compute_ms"]["median"])


def numpy_ms(scans: list[scantrack.Scan], lay_out: Callable[[Any], Any], backend: str) -> float:
    odometry, seconds = scantrack.Odometry(backend=backend), []
    for scan, laid_out in [(scan, lay_out(scan.points)) for scan in scans]:
        # Freshly written, as the command's scans are by its reader.
        points = laid_out.copy()
        started = time.perf_counter()
        odometry.process(points, scan.stamp_ns, scan.times)
        seconds.append(time.perf_counter() - started)
        # The command leaves this out of `compute_ms` too.
        odometry.finish_upkeep()
    return median(seconds) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="a bag or a folder of scans that fits in memory")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    scans, backend = list(scantrack.read_scans(given.input)), scantrack.Odometry(backend=given.backend).backend
    print(f"{len(scans)} scans of {median(len(scan.points) for scan in scans):.0f} points on {backend}")
    # In turns, so that a change in the machine's load meets all alike.
    rounds = [
        [command_ms(given.input, backend), *(numpy_ms(scans, lay_out, backend) for lay_out in LAYOUTS.values())]
        for _ in range(given.rounds)
    ]
    medians = np.median(rounds, axis=0)
    for name, milliseconds in zip(["the command", *LAYOUTS], medians, strict=True):
        print(f"{name:<24}{milliseconds:8.3f} ms{milliseconds - medians[0]:+8.3f}")


if __name__ == "__main__":
    main()
