"""TIFF as GDAL, Micro-Manager, ImageJ and Photoshop write it."""

import itertools
import json
import os
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import sparsesig as ss
from sparsesig.cli import main

GEO = [(33550, "d", 3, (30, 30, 0)), (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633))]


def write_masked(pixels, valid):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(pixels, extratags=GEO, metadata=None)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)


@pytest.mark.parametrize("samples", [(), (3,)])
def test_an_internal_mask_marks_missing_pixels_and_is_kept(copied, rng, samples):
    pixels, valid = rng.integers(9, 200, (6, 7, *samples), np.uint8), rng.random((6, 7)) > 0.2
    write_masked(pixels, valid)
    image = copied("a.tif", "a.tif", lambda data: data + 1)
    assert image.n_series == 1
    assert_array_equal(image.data.mask.reshape(6, 7, -1)[..., -1], ~valid)
    with tifffile.TiffFile("a.tif") as file:
        assert file.pages[1].is_mask
        assert_array_equal(file.pages[1].asarray(), valid)
        assert_array_equal(file.pages[0].asarray().T, pixels.T + valid.T)
    with pytest.warns(UserWarning, match="cannot hold the image's geo tags, mask"):
        copied("a.tif", "b.npy", dtype="f4")
    assert_array_equal(np.isnan(np.load("b.npy")), image.data.mask)


def test_denoise_leaves_masked_pixels_and_inpaint_fills_them(copied, rng):
    valid = rng.random((24, 24)) > 0.1
    write_masked(100 * valid.astype(np.uint8), valid)
    assert main(["denoise", "a.tif", "-o", "b.tif", "--sigma", "3", "--method", "wavelet"]) == 0
    assert_array_equal(tifffile.imread("b.tif", key=0), 100 * valid)
    assert_array_equal(tifffile.imread("b.tif", key=1), valid)
    assert main(["inpaint", "a.tif", "-o", "c.tif", "--method", "tv"]) == 0
    assert (tifffile.imread("c.tif", key=0) == 100).all()
    assert tifffile.imread("c.tif", key=1).all()


@pytest.mark.parametrize("n_masks", [1, 3])
def test_nan_in_lerc_stays_nan(copied, rng, n_masks):
    """libtiff stores the bands one after another if they differ in what is missing."""
    pixels = rng.random((20, 16, 3), np.float32)
    pixels[rng.random((20, 16, n_masks)).repeat(3 // n_masks, 2) < 0.2] = np.nan

    def tiles():
        for tile in np.split(np.pad(pixels, [(0, 12), (0, 0), (0, 0)]), 2):
            tile = tile if n_masks == 1 else np.moveaxis(tile, 2, 0).copy()
            valid = ~np.isnan(tile[..., 0] if n_masks == 1 else tile)
            yield imagecodecs.lerc_encode(np.nan_to_num(tile), masks=valid, planar=n_masks > 1)

    layout = {"shape": pixels.shape, "dtype": "f4", "tile": (16, 16), "photometric": "rgb"}
    tifffile.imwrite("a.tif", tiles(), compression="lerc", **layout)
    assert_array_equal(copied("a.tif", "b.tif").data, pixels)
    assert_array_equal(tifffile.imread("b.tif"), pixels)


def test_cielab_has_signed_colours(copied):
    bands = [Image.new("L", (4, 3), value) for value in (200, 128 - 3, 128 + 5)]
    Image.merge("LAB", bands).save("a.tif")
    image = copied("a.tif", "b.tif", lambda data: data + np.array([0, 4, -7]))
    assert image.data[0, 0].tolist() == [200, -3, 5]
    with Image.open("b.tif") as result:
        assert [band.getpixel((0, 0)) for band in result.split()] == [200, 128 + 1, 128 - 2]


def test_imagej_has_a_unit_for_each_axis(copied):
    units = {"axes": "ZYX", "unit": "\\u00C5", "yunit": "nm", "zunit": "Microns", "spacing": 3}
    tifffile.imwrite(
        "a.tif", np.ones((2, 5, 6), "u1"), imagej=True, resolution=(1, 1), metadata=units
    )
    assert ss.io.read("a.tif").spacing == pytest.approx({"X": 1e-4, "Y": 1e-3, "Z": 3})


@pytest.mark.parametrize("predictor", [1, 2])
def test_only_a_file_that_had_a_predictor_gets_one(copied, predictor):
    tifffile.imwrite("a.tif", np.ones((5, 6), "u2"), compression="lzw", predictor=predictor)
    copied("a.tif", "b.tif")
    ss.io.write("c.tif", np.ones((5, 6), "u2"))
    with tifffile.TiffFile("b.tif") as copy, tifffile.TiffFile("c.tif") as new:
        assert (copy.pages[0].predictor, new.pages[0].predictor) == (predictor, 1)


def write_micro_manager(planes, n_frames, ending):
    """Two channels, in the layout of Micro-Manager's "image stack file"."""
    summary = {"MicroManagerVersion": "2.0", "Frames": n_frames, "Channels": 2, "Prefix": "a"}
    summary = json.dumps(summary | {"PixelSize_um": 0.25, "ChNames": ["DAPI", "GFP"]}).encode()
    last, note = len(planes) - 1, b'{"Camera": "Demo"}'
    links = "".join(
        f'<TiffData FirstC="{i % 2}" FirstT="{i // 2}" IFD="{min(i, last)}" PlaneCount="1">'
        '<UUID FileName="a_MMStack.ome.tif">urn:uuid:1</UUID></TiffData>'
        f'<Plane TheC="{i % 2}" TheT="{i // 2}" TheZ="0"/>'
        for i in range(2 * n_frames if ending == "padded" else len(planes))
    )
    xml = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        '<Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeX="6" SizeY="5" SizeC="2" '
        f'SizeZ="1" SizeT="{n_frames}" PhysicalSizeX="0.25" PhysicalSizeY="0.25">'
        f'<Channel ID="Channel:0" Name="DAPI"/><Channel ID="Channel:1" Name="GFP"/>{links}'
        "</Pixels></Image></OME>\0"
    ).encode() * (ending != "crashed")
    first, step = 48 + len(summary) + 20 * len(planes), 162 + 60 + 16 + len(note)
    starts = [first + step * i + 12 * (i > 0) for i in range(len(planes) + 1)]
    content = struct.pack(
        "<2sHI8I", b"II", 42, first, 54773648, 40 + len(summary), *[0] * 4, 2355492, len(summary)
    )
    content += summary + struct.pack("<II", 3453623, len(planes))
    for i in range(len(planes)):
        content += struct.pack("<5I", i % 2, 0, i // 2, 0, starts[i])
    for i, plane in enumerate(planes):
        at = starts[i] + 162 + 12 * (i == 0)
        values = {256: 6, 257: 5, 258: 16, 259: 1, 262: 1, 273: at, 277: 1, 278: 5, 279: 60, 296: 1}
        tags = [(code, 4, 1, value) for code, value in values.items()]
        tags += [(282, 5, 1, at + 60), (283, 5, 1, at + 68), (51123, 2, len(note), at + 76)]
        tags += [(270, 2, len(xml), starts[-1])] * (i == 0)
        content += struct.pack("<H", len(tags))
        content += b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
        content += struct.pack("<I", starts[i + 1] if i < last or not xml else 0)
        content += plane.astype("<u2").tobytes() + struct.pack("<4I", 1, 1, 1, 1) + note
    Path("a_MMStack.ome.tif").write_bytes(content + xml)


@pytest.mark.parametrize(
    ("ending", "n_planes"),
    [("padded", 6), *itertools.product(["closed", "crashed", "renamed"], [8, 6, 5])],
)
def test_micro_manager_keeps_its_metadata_and_may_stop_early(
    copied, rng, recwarn, ending, n_planes
):
    planes, name = rng.integers(0, 999, (n_planes, 5, 6), np.uint16), "a_MMStack.ome.tif"
    write_micro_manager(planes, 4, ending)
    if ending == "renamed":
        os.rename(name, name := "other.ome.tif")
    image, n_frames = copied(name, "b.ome.tif"), n_planes // 2
    assert (image.axes, image.spacing) == ("TCYX", {"X": 0.25, "Y": 0.25})
    if ending == "closed":
        assert ["stopped early" in str(w.message) for w in recwarn] == [True] * (n_frames < 4)
    with tifffile.TiffFile("b.ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert_array_equal(file.asarray(), planes[: 2 * n_frames].reshape(-1, 2, 5, 6))
    assert [channel["Name"] for channel in pixels["Channel"]] == ["DAPI", "GFP"]
    assert (pixels["PhysicalSizeX"], pixels["SizeT"]) == (0.25, n_frames)
    assert all(plane["TheT"] < n_frames for plane in pixels.get("Plane", ()))


def test_a_cut_off_acquisition_did_not_stop_early(copied, rng):
    write_micro_manager(rng.integers(0, 999, (8, 5, 6)), 4, "closed")
    for length in range(os.path.getsize("a_MMStack.ome.tif") - 9, 8, -256):
        os.truncate("a_MMStack.ome.tif", length)
        with pytest.raises(ValueError, match="cannot be read"):
            ss.io.read("a_MMStack.ome.tif")
