"""Small files that stand for more than a limit allows. Each is refused by name, under a memory cap."""

import gzip
import os
import struct
import zlib

import numpy as np
import pytest
import tifffile
from offline import ROOT, SAMPLE, fail, limit_memory

# Each thread reserves address space, which the cap counts.
COMPUTE = ["--backend", "cpu", "--threads", "1"]
HEADER = gzip.compress(b"x,y,z,note\n20,0,0,a\n")


def refusal(command, *arguments):
    """The message, which must come within 2 s of computing, however busy the machine."""
    # A busy sibling of the core slows even the CPU's clock, so the best of three counts.
    for _ in range(3):
        before = sum(os.times()[2:4])
        message = fail(command, *arguments, *COMPUTE, preexec_fn=limit_memory, timeout=60)
        seconds = sum(os.times()[2:4]) - before
        if seconds < 2:
            break
    assert seconds < 2
    return message


def repeated(text, mebibytes):
    return gzip.compress(text * (2**20 // len(text))) * mebibytes


def png(width, height, bits=8, colour=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, colour, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")


TABLES = {
    "one row": (HEADER + repeated(b",", 512), "line 3 is past the limit of 1 MiB"),
    "first row": (repeated(b"1,", 512), "line 1 is past the limit of 1 MiB"),
    "open quote": (HEADER + gzip.compress(b'1,2,3,"') + repeated(b"1,2,3,a\n", 512), "line 3 is past the limit"),
    "columns": (gzip.compress(b"x,y,z" + b",a" * 400_000 + b"\n"), "columns are past the limit of 4096"),
    "comments": (HEADER + repeated(b"# " + b"remark" * 20 + b"\n", 512), "past the limit of 16 MiB"),
    "clusters": (HEADER + repeated(b"1,2,3,a\n", 512), "past the limit of 4000000 clusters"),
    "names": (gzip.compress(b"event,x,y,z\n" + b"a" * 999_000 + b",1,2,3\n"), "past the limit of 255 bytes"),
    "cells": (HEADER + repeated(b"1,2,3," + b"a" * 9999 + b"\n", 600), "past the limit of 512 MiB"),
}
SETTINGS = {
    "lists": ("a: " + "[" * 100_000 + "]" * 100_000, "limit of 32 levels"),
    "maps": ("a: " + '{"]}": ' * 100_000, "limit of 32 levels"),
    "wide aliases": (f"a: &a [{'1,' * 30_000}1]\nb: [{'*a,' * 30_000}*a]", "limit of 200000 values"),
    "long aliases": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 30_000}*a]", "or 4 MiB"),
    "nested aliases": ("a0: &a0 1\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), "limit"),
    "alias of itself": ("a: &a [*a, *a]", "inside its own anchor"),
    "tags": ("".join(f"%TAG !a{i}! b\n" for i in range(150_000)) + "---\na: 1", "limit of 100 %TAG lines"),
    "long tags": (f"%TAG !a! {'x' * 100_000}\n---\na: [{'!a!b 1,' * 30_000}]", "or 4 MiB"),
    "size": ("# remark\n" * 500_000, "limit of 4 MiB"),
}


@pytest.mark.parametrize("case", TABLES)
def test_tables(tmp_path, case):
    content, cause = TABLES[case]
    (tmp_path / "a.csv.gz").write_bytes(content)
    message = refusal("tracks", tmp_path / "a.csv.gz", "--detector", "panda", "--out", tmp_path / "out")
    assert "a.csv.gz: " in message and cause in message


def test_a_cloud_of_too_many_clusters(tmp_path):
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 40000000\nDATA binary\n"
    with (tmp_path / "a.pcd").open("w") as sparse:
        sparse.truncate(sparse.write(header) + 40_000_000 * 12)
    message = refusal("tracks", tmp_path / "a.pcd", "--detector", "panda", "--out", tmp_path / "out")
    assert "a.pcd: " in message and "past the limit of 4000000 clusters" in message


@pytest.mark.parametrize("case", SETTINGS)
def test_settings_and_detectors(tmp_path, case):
    content, cause = SETTINGS[case]
    (tmp_path / "a.yaml").write_text(content)
    for flag in ["--config", "--detector"]:
        message = refusal("tracks", "events.csv", flag, tmp_path / "a.yaml", "--out", tmp_path / "out")
        assert "a.yaml: " in message and cause in message


def test_poses_and_matrices(tmp_path):
    file, scan = tmp_path / "a.txt", SAMPLE / "scans/000000.ply"
    with file.open("wb") as sparse:
        sparse.truncate(2**31)
    assert "limit of 1024 MiB" in refusal("odometry", SAMPLE, "--reference", file, "--out", tmp_path / "out")
    for content, cause in [("1 " * 2**20, "line 1: it is past the limit of 1 MiB"), ("1\n" * 2**23, "line 17: ")]:
        file.write_text(content)
        assert cause in refusal("register", scan, scan, "--initial", file)


def test_images_and_volumes(tmp_path):
    def trace(volume):
        return refusal("trace", volume, "--seed", "1,1,0", "--out", tmp_path / "out")

    image, slices, stack = tmp_path / "a.png", tmp_path / "slices", tmp_path / "a.tif"
    image.write_bytes(png(23_000, 23_000, bits=16, colour=6))
    assert "it must be 20 wide" in refusal("template-cost", image)
    assert "past the limit of 2 GiB" in refusal("template-cost", ROOT / "data/patches/0.png", "--template", image)
    assert "16384 voxels a side" in trace(image)
    assert "16384 pixels a side" in refusal("doctor", "--image", image)

    slices.mkdir()
    for index in range(9):
        (slices / f"{index}.png").write_bytes(png(16_000, 16_000))
    assert "is 16000×16000×9; it may have" in trace(slices)
    (slices / "8.png").unlink()
    assert "takes 3906 MiB, and there is not that much memory" in trace(slices)

    packed = zlib.compress(bytes(4096**2))
    options = {"shape": (129, 4096, 4096), "dtype": np.uint8, "compression": "zlib", "rowsperstrip": 4096}
    tifffile.imwrite(stack, iter([packed] * 129), metadata=None, **options)
    assert "is 4096×4096×129; it may have" in trace(stack)
