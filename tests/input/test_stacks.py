"""Stacks as ImageJ and other programs save them, written by tifffile. Each must give the plain stack's trace."""

import numpy as np
import pytest
import tifffile
from offline import fail, succeed
from PIL import Image

Z, Y, _ = np.mgrid[:12, :32, :50]
NOISE = np.random.default_rng(1).integers(0, 6, Z.shape)
TUBE = (15 + NOISE + 180 * np.exp(-((Y - 14) ** 2 + (Z - 5) ** 2) / 9)).astype("u1")
OTHER = TUBE[:, ::-1]
RAMP = np.arange(256, dtype="u2") * 257
GREEN = np.stack([0 * RAMP, RAMP, 0 * RAMP])
SHUFFLE = np.random.default_rng(2).permutation(256)
FLAGS = ["--bright", "--seed", "25,14,5", "--backend", "cpu", "--threads", "1"]


def save(folder, data, axes=None, **options):
    tifffile.imwrite(folder / "stack.tif", data, metadata={"axes": axes} if axes else {}, **options)
    return folder / "stack.tif"


def trace(volume, *flags):
    succeed("trace", volume, "--out", volume.parent / "out", *FLAGS, *flags)
    return np.loadtxt(volume.parent / "out/trace.swc")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    nodes = trace(save(tmp_path_factory.mktemp("plain"), TUBE))
    assert np.abs(nodes[:, 3:5] - [14, 5]).max() < 0.5 and np.ptp(nodes[:, 2]) > 40
    return nodes


IMAGEJ = {"imagej": True, "axes": "ZYX", "byteorder": ">"}
CHANNELS = np.stack([OTHER, TUBE], axis=1)
FORMS = {
    "lookup table": (TUBE, {**IMAGEJ, "colormap": GREEN}),
    "lookup table that darkens": (TUBE, {**IMAGEJ, "colormap": GREEN[:, ::-1]}),
    "palette, compressed BigTIFF": (TUBE, {"colormap": GREEN, "compression": "zlib", "bigtiff": True}),
    "palette in no order": (np.argsort(SHUFFLE).astype("u1")[TUBE], {"colormap": np.stack([RAMP[SHUFFLE]] * 3)}),
    "one directory": (TUBE, {**IMAGEJ, "truncate": True}),
    "one directory, 16 bits": (RAMP[TUBE], {**IMAGEJ, "truncate": True}),
    "one directory, lookup table": (TUBE, {**IMAGEJ, "truncate": True, "colormap": GREEN}),
    "one directory, not ImageJ": (TUBE, {"truncate": True}),
    "slices called frames": (TUBE, {**IMAGEJ, "axes": "TYX"}),
    "slices called channels": (TUBE, {"imagej": True}),
    "float32": (TUBE.astype("f4"), IMAGEJ),
    "int32": (TUBE.astype("i4"), {}),
}
WITH_CHANNELS = {
    "ImageJ": (CHANNELS, {**IMAGEJ, "axes": "ZCYX"}),
    "ImageJ, one directory": (CHANNELS.astype("f4"), {**IMAGEJ, "axes": "ZCYX", "truncate": True}),
    "OME, a channel at a time": (np.stack([OTHER, TUBE]), {"ome": True, "axes": "CZYX"}),
    "tifffile": (CHANNELS, {"axes": "ZCYX"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_trace(tmp_path, expected, form):
    data, options = FORMS[form]
    np.testing.assert_array_equal(trace(save(tmp_path, data, **options)), expected)


@pytest.mark.parametrize("form", WITH_CHANNELS)
def test_a_channel_must_be_chosen(tmp_path, expected, form):
    data, options = WITH_CHANNELS[form]
    volume = save(tmp_path, data, **options)
    np.testing.assert_array_equal(trace(volume, "--channel", "2"), expected)
    for flags in [[], ["--channel", "0"], ["--channel", "3"]]:
        assert "2 channels; choose one with --channel" in fail("trace", volume, "--out", tmp_path, *FLAGS, *flags)


def test_a_colour_is_a_channel(tmp_path, expected):
    volume = save(tmp_path, np.stack([OTHER, TUBE, OTHER], axis=-1), photometric="rgb")
    np.testing.assert_array_equal(trace(volume, "--channel", "2"), expected)


def test_floats_of_any_range_are_stretched_over_the_whole_volume(tmp_path, expected):
    values = TUBE.astype("f4") * 1e-6 - 1e-4
    values[0, 0, 0] = np.nan
    nodes = trace(save(tmp_path, values))
    assert np.abs(nodes[:, 3:5] - [14, 5]).max() < 0.5 and np.ptp(nodes[:, 2]) > 40
    assert np.median(nodes[:, 5]) == pytest.approx(np.median(expected[:, 5]), abs=0.1)


def test_what_is_not_one_whole_volume_is_refused(tmp_path):
    def refusal(volume, *flags):
        return fail("trace", volume, "--out", tmp_path / "out", *FLAGS, *flags)

    assert "2 (T) × 12 (Z) pages" in refusal(save(tmp_path, np.stack([TUBE, TUBE]), "TZYX", imagej=True))
    assert "12 (?) × 2 (?) pages" in refusal(save(tmp_path, CHANNELS))
    volume = save(tmp_path, TUBE, **IMAGEJ, truncate=True)
    assert "it has one channel" in refusal(volume, "--channel", "2")
    volume.write_bytes(volume.read_bytes()[:-5000])
    assert "promises 12 images, and it holds 1" in refusal(volume)


def test_patches_may_have_a_lookup_table_or_be_floats(tmp_path):
    patches = TUBE[5, :30, :20]
    Image.fromarray(patches).save(tmp_path / "plain.png")
    costs = succeed("template-cost", tmp_path / "plain.png", "--json").stdout
    for data, options in [(patches, {"colormap": GREEN}), (patches.astype("f4"), {})]:
        assert succeed("template-cost", save(tmp_path, data, imagej=True, **options), "--json").stdout == costs
