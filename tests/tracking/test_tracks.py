"""`scantrack tracks` against ALICE's own tracks, and on files that other libraries wrote."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ.get("SCANTRACK_COMMAND", ROOT / "target/debug/scantrack")
DATA = Path(os.environ.get("SCANTRACK_TEST_DATA", ""))
needs_data = pytest.mark.skipif("SCANTRACK_TEST_DATA" not in os.environ, reason="needs the outside data")
# These two were recorded with the field off and reversed.
OTHER_FIELDS = {"1_Event0000", "1_Event0159"}


def read(path, **options):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, **options))


def tracks(out, *arguments):
    subprocess.run([COMMAND, "tracks", *arguments, "--out", out], check=True)
    return read(out / "tracks.csv")


@pytest.fixture(scope="module")
def alice(tmp_path_factory):
    out = tmp_path_factory.mktemp("alice")
    tracks(out, DATA / "tpc/alice/clusters", "--detector", "alice")
    return out


@needs_data
def test_alice_efficiency(alice):
    scorer = [sys.executable, DATA / "score-alice", alice / "clusters.csv", DATA / "tpc/alice/reference"]
    score = json.loads(subprocess.run(scorer, check=True, capture_output=True).stdout)
    assert score["pt>0.5"] >= 0.99 and score["pt>0.3"] >= 0.98 and score["control"] <= 0.01, score


def position_at(radius, x, y, z, phi, kappa, tan_lambda):
    """Where a helix first crosses a cylinder, or comes nearest to it."""
    arcs = np.arange(0, 200, 0.25)
    xs = x + (np.sin(phi + kappa * arcs) - np.sin(phi)) / kappa
    ys = y - (np.cos(phi + kappa * arcs) - np.cos(phi)) / kappa
    at = np.argmin(abs(np.hypot(xs, ys) - radius))
    return np.array([xs[at], ys[at], z + tan_lambda * arcs[at]])


@needs_data
def test_alice_momentum_and_charge(alice):
    """Tracks are matched by where they enter the chamber, which favours no momentum and no charge."""
    found = defaultdict(list)
    for row in read(alice / "tracks.csv"):
        phi, kappa, d0, z0, tan_lambda = (float(row[name]) for name in ("phi0", "kappa", "d0", "z0", "tan_lambda"))
        if int(row["clusters"]) >= 50:
            entry = position_at(90, -d0 * np.sin(phi), d0 * np.cos(phi), z0, phi, kappa, tan_lambda)
            found[row["event"].removesuffix("_Clusters")].append((entry, float(row["pt"]), int(row["charge"])))

    errors, right_charge = [], []
    for event in sorted(found.keys() - OTHER_FIELDS):
        for row in read(DATA / f"tpc/alice/reference/{event}_RecTracks.csv", delimiter=";"):
            px, py, pz, *vertex = (float(row[f"f{part}.f{axis}"]) for part in "PV" for axis in "XYZ")
            pt, charge = np.hypot(px, py), int(row["fSign"])
            if pt > 0.5:
                entry = position_at(90, *vertex, np.arctan2(py, px), charge * 0.0029979 * 0.5 / pt, pz / pt)
                _, our_pt, our_charge = min(found[event], key=lambda track: np.linalg.norm(track[0] - entry))
                errors.append(abs(our_pt / pt - 1))
                right_charge.append(our_charge == charge)
    print(f"{len(errors)} tracks, median pT error {np.median(errors):.4f}, right charge {np.mean(right_charge):.4f}")
    assert len(errors) > 150 and np.median(errors) < 0.03 and np.mean(right_charge) >= 0.99


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The sample's first two events as arrays, and their tracks from the CSV file."""
    path = ROOT / "data/tpc/events.csv"
    rows = np.genfromtxt(path, delimiter=",", names=True, usecols=range(5), dtype="f4")
    events = [rows[rows["event"] == event][["x", "y", "z", "amplitude"]] for event in (0, 1)]
    expected = tracks(tmp_path_factory.mktemp("sample"), path, "--detector", "panda")
    packed = [np.array(event.tolist(), [(name, "<f4") for name in event.dtype.names]) for event in events]
    return packed, [track for track in expected if track["event"] in ("0", "1")]


def test_ply_and_pcd_give_the_tracks_of_the_table(tmp_path, sample):
    from plyfile import PlyData, PlyElement
    from pypcd4 import PointCloud

    (first, second), expected = sample
    PlyData([PlyElement.describe(first, "vertex")]).write(tmp_path / "0.ply")
    PointCloud.from_points(np.array(second.tolist()), second.dtype.names, [np.float32] * 4).save(tmp_path / "1.pcd")
    assert tracks(tmp_path / "out", tmp_path, "--detector", "panda") == expected


def test_a_bag_in_metres_gives_the_tracks_of_the_table(tmp_path, sample):
    from rosbags.rosbag1 import Writer
    from rosbags.typesys import Stores, get_typestore

    events, expected = sample
    store = get_typestore(Stores.ROS1_NOETIC)
    cloud, field = (store.types[f"sensor_msgs/msg/{name}"] for name in ("PointCloud2", "PointField"))
    fields = [field(name, 4 * index, field.FLOAT32, 1) for index, name in enumerate(events[0].dtype.names)]
    with Writer(tmp_path / "run.bag") as bag:
        connection = bag.add_connection("/clusters", cloud.__msgtype__, typestore=store)
        for second, event in enumerate([*events, events[0]], start=1):
            data = (np.array(event.tolist()) * [0.01, 0.01, 0.01, 1]).astype("<f4").view("u1").ravel()
            header = store.types["std_msgs/msg/Header"](0, store.types["builtin_interfaces/msg/Time"](second, 0), "tpc")
            damaged = data[:100] if second == 3 else data
            message = cloud(header, 1, len(event), fields, False, 16, len(data), damaged, True)
            bag.write(connection, second * 10**9, store.serialize_ros1(message, cloud.__msgtype__))

    found = tracks(tmp_path / "out", tmp_path / "run.bag", "--detector", "panda")
    for ours, theirs in zip(found, expected, strict=True):
        assert (float(ours["event"]), ours["clusters"]) == (int(theirs["event"]) + 1, theirs["clusters"])
        assert float(ours["pt"]) == pytest.approx(float(theirs["pt"]), rel=1e-3)
        assert float(ours["z0"]) == pytest.approx(float(theirs["z0"]) / 100, abs=1e-4)
    assert len(json.loads((tmp_path / "out/summary.json").read_text())["damaged_events"]) == 1
