"""`scantrack tracks` on files that uproot and pyarrow wrote, and its Parquet tables as pyarrow reads them."""

import gzip
import json
import random

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot
from offline import OUTSIDE, ROOT, fail, needs_outside_data, run, succeed

FLAGS = ["--detector", "panda", "--backend", "cpu"]
PER_CLUSTER = ["x", "y", "z", "amplitude", "particle"]


def tracks(source, out, *flags):
    succeed("tracks", source, *FLAGS, "--out", out, *flags)
    return (out / "tracks.csv").read_text()


def refusal(source, *flags):
    message = fail("tracks", source, *FLAGS, "--out", source.with_name("refused"), *flags)
    assert source.name in message and "panicked" not in message
    return message


def read_csv(path, **types):
    options = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""])
    return pyarrow.csv.read_csv(path, convert_options=options)


@pytest.fixture(scope="module")
def rows():
    """The sample's first three events, a row a cluster."""
    table = read_csv(ROOT / "data/tpc/events.csv", **dict.fromkeys(PER_CLUSTER[:4], pa.float32()))
    kept = table["event"].to_numpy() < 3
    return {name: table[name].to_numpy()[kept] for name in ["event", *PER_CLUSTER]}


@pytest.fixture(scope="module")
def lists(rows):
    """The same, a row an event."""
    numbers, counts = np.unique(rows["event"], return_counts=True)
    return {"event": numbers} | {name: ak.unflatten(rows[name], counts) for name in PER_CLUSTER}


@pytest.fixture(scope="module")
def expected(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    pyarrow.csv.write_csv(pa.table(rows), folder / "events.csv")
    found = tracks(folder / "events.csv", folder / "out")
    assert found.count("\n") > 10
    return found


def write_root(path, columns, trees=("clusters",), basket=1000, **options):
    with uproot.recreate(path, **options) as file:
        for name in trees:
            tree = file.mktree(name, {name: ak.Array(values).type.content for name, values in columns.items()})
            for start in range(0, len(columns["z"]), basket):
                tree.extend({name: values[start : start + basket] for name, values in columns.items()})
    return path


def write_parquet(path, columns, **options):
    arrow = {name: ak.to_arrow(values, extensionarray=False) for name, values in columns.items()}
    pq.write_table(pa.table(arrow), path, **options)
    return path


def assert_keeps_the_clusters(out, rows):
    clusters = read_csv(out / "clusters.csv", **dict.fromkeys(PER_CLUSTER[:4], pa.float32()))
    for name, values in rows.items():
        np.testing.assert_array_equal(clusters[name].to_numpy(), values)


@pytest.mark.parametrize("layout", ["rows", "lists"])
@pytest.mark.parametrize("compression", [None, uproot.ZLIB(1), uproot.LZMA(1), uproot.LZ4(1), uproot.ZSTD(1)], ids=str)
def test_root_trees(tmp_path, request, rows, expected, layout, compression):
    columns, basket = request.getfixturevalue(layout), 1000 if layout == "rows" else 2
    path = write_root(tmp_path / "run.root.1", columns, basket=basket, compression=compression)
    assert tracks(path, tmp_path / "out") == expected
    assert_keeps_the_clusters(tmp_path / "out", rows)


@pytest.mark.parametrize("layout", ["rows", "lists"])
@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "lz4", "zstd"])
def test_parquet_files(tmp_path, request, rows, expected, layout, compression):
    options = {"row_group_size": 1000 if layout == "rows" else 2, "data_page_size": 512, "compression": compression}
    version = "2.0" if compression == "zstd" else "1.0"
    path = write_parquet(tmp_path / "part-0", request.getfixturevalue(layout), data_page_version=version, **options)
    assert tracks(path, tmp_path / "out") == expected
    assert_keeps_the_clusters(tmp_path / "out", rows)


def test_a_tree_is_chosen_by_name(tmp_path, rows, expected):
    path = write_root(tmp_path / "a.root", rows, trees=["first", "tpc/second"])
    assert "`first`, `tpc/second`; choose one with --tree" in refusal(path)
    assert "no tree `third`" in refusal(path, "--tree", "third")
    assert tracks(path, tmp_path / "out", "--tree", "tpc/second") == expected


@pytest.mark.parametrize("write", [write_root, write_parquet])
def test_entries_without_a_number_are_counted_and_may_be_empty(tmp_path, lists, write):
    columns = {name: ak.concatenate([lists[name][:1, :0], lists[name]]) for name in "xyz"}
    tracks(write(tmp_path / "run.data", columns), tmp_path / "out")
    assert read_csv(tmp_path / "out/tracks.csv")["event"].unique().to_pylist() == ["run_1", "run_2", "run_3"]
    assert json.loads((tmp_path / "out/summary.json").read_text())["events"] == 4


@pytest.mark.parametrize("write", [write_root, write_parquet])
def test_columns_that_do_not_fit_are_refused(tmp_path, rows, lists, write):
    assert "values in `y` but" in refusal(write(tmp_path / "a", lists | {"y": lists["y"][:, 1:]}))
    assert "no columns x, y and z" in refusal(write(tmp_path / "b", {"z": rows["z"]}))
    assert "returns to event" in refusal(write(tmp_path / "c", rows | {"event": np.arange(len(rows["z"])) % 2}))


def test_a_list_of_structs_and_nulls(tmp_path):
    hits = [[{"x": 20.0, "y": None, "z": 1.0, "note": "=1+1"}, {"x": 21.0, "y": 2.0, "z": 1.0, "note": None}], None]
    pq.write_table(pa.table({"hits": hits, "nested": [[[1]], [[2]]]}), tmp_path / "a.parquet")
    log = succeed("tracks", tmp_path / "a.parquet", *FLAGS, "--out", tmp_path, "--columns", "hits.x,hits.y,hits.z")
    assert "left out: `nested`" in log.stderr
    written = "event,x,y,z,track,hits.note\na_0,20.0,,1.0,-1,'=1+1\na_0,21.0,2.0,1.0,-1,\n"
    assert (tmp_path / "clusters.csv").read_text() == written


@pytest.mark.parametrize(
    "write", [write_root, write_parquet, lambda path, it: pyarrow.csv.write_csv(pa.table(it), path)]
)
def test_r_phi_z(tmp_path, rows, write):
    r, phi = np.hypot(rows["x"], rows["y"]), np.arctan2(rows["y"], rows["x"])
    for name, angle in [("phi", phi), ("phi_deg", np.degrees(phi))]:
        write(tmp_path / name, {"event": rows["event"], "r": r, name: angle, "z": rows["z"]})
        tracks(tmp_path / name, tmp_path / "out")
        clusters = read_csv(tmp_path / "out/clusters.csv")
        assert clusters.column_names == ["event", "x", "y", "z", "track", "r", name]
        for axis in "xyz":
            np.testing.assert_allclose(clusters[axis].to_numpy(), rows[axis], atol=1e-4)
    write(tmp_path / "degrees", {"r": r, "phi": np.degrees(phi), "z": rows["z"]})
    assert "is not in radians" in refusal(tmp_path / "degrees")


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("line", [2, 20_000, 32_769, 32_770, 70_000])
def test_the_first_fault_of_a_long_table_is_named(tmp_path, line, threads):
    path = tmp_path / "long.csv"
    path.write_text("x,y,z\n" + "1,2,3\n" * (line - 2) + "1,first,3\n" + "1,later,3\n" * 10_000 + "1,2\n")
    assert f"line {line}: `first` in column `y`" in refusal(path, "--threads", threads)


def test_errors_must_be_positive(tmp_path, rows, expected):
    sigma = np.full(len(rows["z"]), 0.02)
    path = write_parquet(tmp_path / "a.parquet", rows | {"sigma_rphi": sigma, "sigma_z": 0 * sigma, "dz": sigma})
    assert "the error in column `sigma_z` is 0" in refusal(path)
    assert tracks(path, tmp_path / "out", "--errors", "") == expected
    log = succeed("tracks", path, *FLAGS, "--out", tmp_path / "out", "--errors", "sigma_rphi,dz").stderr
    assert "errors = `sigma_rphi`, `dz`" in log


@pytest.mark.parametrize("names", [["sigma_z"], ["xyErr"], ["sigma_x", "sigma_y", "sigma_z"]])
def test_errors_that_make_no_pair_are_not_passed_over_in_silence(tmp_path, rows, names):
    path = write_parquet(tmp_path / "a.parquet", rows | dict.fromkeys(names, np.full(len(rows["z"]), 0.02)))
    warning = "the detector's errors are used, not " + ", ".join(f"`{name}`" for name in names)
    assert warning in succeed("tracks", path, *FLAGS, "--out", tmp_path / "out").stderr
    assert warning not in succeed("tracks", path, *FLAGS, "--out", tmp_path / "out", "--errors", "").stderr


@pytest.mark.parametrize("name", ["a.root", "a.parquet"])
def test_damage_is_an_error_and_never_a_panic(tmp_path, lists, name):
    path, few = tmp_path / name, {name: lists[name][:, :100] for name in "xyz"}
    whole = (write_root if name == "a.root" else write_parquet)(path, few).read_bytes()
    for length in (0, 3, 100, 1000):
        path.write_bytes(whole[:length])
        assert "damaged" in refusal(path) or length < 100
    chance = random.Random(1)
    for _ in range(15):
        damaged = bytearray(whole)
        for place in chance.sample(range(len(whole)), 10):
            damaged[place] = chance.randrange(256)
        path.write_bytes(damaged)
        result = run("tracks", path, *FLAGS, "--out", tmp_path / "out")
        assert "panicked" not in result.stderr
        assert result.returncode == 0 or (result.returncode == 1 and name in result.stderr), result.stderr


def test_checksums_are_checked(tmp_path, rows):
    root = write_root(tmp_path / "a.root", rows)
    with uproot.open(root) as file:
        branch = file["clusters/x"]
        in_basket = int(branch.member("fBasketSeek")[0] + branch.member("fBasketBytes")[0] // 2)
    parquet = write_parquet(tmp_path / "a.parquet", rows, write_page_checksum=True)
    in_page = pq.read_metadata(parquet).row_group(0).column(1).dictionary_page_offset + 500
    for path, place in [(root, in_basket), (parquet, in_page)]:
        content = bytearray(path.read_bytes())
        content[place] ^= 1
        path.write_bytes(content)
        assert "column `x`" in refusal(path) and "damaged" in refusal(path)


@needs_outside_data
def test_alices_root_file_gives_the_tracks_of_its_csv_twin(tmp_path):
    found = []
    for path in ("root/1_Event0037_Clusters.root", "clusters/1_Event0037_Clusters.csv.gz"):
        succeed("tracks", OUTSIDE / "tpc/alice" / path, "--detector", "alice", "--out", tmp_path)
        found.append((read_csv(tmp_path / "tracks.csv"), read_csv(tmp_path / "clusters.csv")["track"]))
    (ours, our_labels), (twin, twin_labels) = found
    assert len(ours) > 50 and ours["event"] == twin["event"] and our_labels == twin_labels
    # The text has six decimals.
    np.testing.assert_allclose(ours["kappa"].to_numpy(), twin["kappa"].to_numpy(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("flags", [[], ["--field", "0"]])
def test_parquet_tables_hold_what_the_csv_tables_do(tmp_path, rows, flags):
    notes = np.where(rows["particle"] < 0, "noise", "007")
    pyarrow.csv.write_csv(pa.table(rows | {"note": notes}), tmp_path / "a.csv")
    for kind in ("csv", "parquet"):
        succeed("tracks", tmp_path / "a.csv", *FLAGS, *flags, "--format", kind, "--out", tmp_path / kind)
    tables = {path.stem: pq.read_table(path) for path in (tmp_path / "parquet").glob("*.parquet")}
    assert tables.keys() == {path.stem for path in (tmp_path / "csv").glob("*.csv")} >= {"tracks", "clusters"}
    for name, table in tables.items():
        types = {field.name: field.type for field in table.schema}
        assert table.to_pydict() == read_csv(tmp_path / f"csv/{name}.csv", **types).to_pydict()
    kinds = ["string", "float", "float", "float", "int64", "double", "double", "string"]
    assert [str(kind) for kind in tables["clusters"].schema.types] == kinds
    assert tables["tracks"]["pt"].null_count == (len(tables["tracks"]) if flags else 0)


def test_other_columns_keep_their_values_or_the_run_stops(tmp_path):
    others = {"id": pa.array([2**64 - 1, None], pa.uint64()), "t": [0.1, None], "note": ["=1+1", None]}
    pq.write_table(pa.table({axis: [1.0, 2.0] for axis in "xyz"} | others), tmp_path / "a.parquet")
    succeed("tracks", tmp_path / "a.parquet", *FLAGS, "--format", "parquet", "--out", tmp_path)
    assert pq.read_table(tmp_path / "clusters.parquet", columns=list(others)) == pa.table(others)
    (tmp_path / "b.csv").write_text("event,x,y,z,pad\n0,1,2,3,4\n1,1,2,3,four\n")
    assert "`four` does not fit column `pad`" in refusal(tmp_path / "b.csv", "--format", "parquet")


def test_no_clusters_leaves_no_earlier_table_behind(tmp_path, rows, expected):
    path, scores = write_parquet(tmp_path / "a.parquet", rows), []
    for flags in ([], ["--no-clusters"]):
        assert tracks(path, tmp_path / "out", "--truth", "particle", *flags) == expected
        assert (tmp_path / "out/clusters.csv").exists() == (not flags)
        scores.append(json.loads((tmp_path / "out/summary.json").read_text())["truth"])
    assert scores[0] == scores[1] and scores[0]["found"] > 0


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_results_do_not_depend_on_the_threads(tmp_path, rows, kind):
    """Long enough for several blocks, batches and row groups. Most clusters lie outside, and so cost no search."""
    count, folder = 200_000, tmp_path / "in"
    far = {name: np.resize(values, count) for name, values in rows.items()}
    far |= {"event": np.arange(count) // 7000, "z": far["z"] + 1000}
    folder.mkdir()
    with gzip.open(folder / "0.csv.gz", "wb", compresslevel=1) as file:
        pyarrow.csv.write_csv(pa.table(far), file)
    write_parquet(folder / "1.parquet", far)
    for number in range(2, 12):
        (write_root if number % 2 else write_parquet)(folder / f"{number}.{'root' if number % 2 else 'pq'}", rows)
    for threads in "15":
        succeed("tracks", folder, *FLAGS, "--format", kind, "--threads", threads, "--out", tmp_path / threads)
    for name in (f"tracks.{kind}", f"clusters.{kind}"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "5" / name).read_bytes()
    clusters = (read_csv if kind == "csv" else pq.read_table)(tmp_path / f"5/clusters.{kind}")
    in_order = np.concatenate([far["x"]] * 2 + [rows["x"]] * 10)
    np.testing.assert_array_equal(clusters["x"].to_numpy().astype("f4"), in_order)
