"""Map folders, read as docs/slam.md describes them."""

import json

import numpy as np


def saved_stamps(folder):
    manifest = json.loads((folder / "map.json").read_text())
    data = (folder / f"submaps-{manifest['crc32']:08x}.bin").read_bytes()
    scans = np.frombuffer(data, [("stamp", "<i8"), ("pose", "<f8", 7)], int.from_bytes(data[:8], "little"), 8)
    return scans["stamp"].tolist()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
