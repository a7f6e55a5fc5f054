import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import sparsesig as ss


@pytest.fixture
def round_trip(tmp_path):
    """Write with tifffile, copy with sparsesig, and return the image and the opened copy."""
    opened = []

    def run(pixels, *, name="b.tif", dtype=None, **settings):
        tifffile.imwrite(tmp_path / "a.tif", pixels, **settings)
        image = ss.io.read(tmp_path / "a.tif")
        ss.io.write(tmp_path / name, image.data, like=image, dtype=dtype)
        opened.append(copy := tifffile.TiffFile(tmp_path / name))
        stored = tifffile.imread(tmp_path / "a.tif")
        np.testing.assert_array_equal(copy.asarray(), stored, strict=dtype is None)
        return image, copy

    yield run
    for file in opened:
        file.close()


def ramp(*shape, dtype=np.uint16):
    return (np.arange(np.prod(shape)) % 251).reshape(shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("settings", [{"byteorder": ">"}, {"compression": "lzw", "tile": (16, 16)}])
def test_type_byte_order_and_storage_are_kept(round_trip, dtype, settings):
    _, copy = round_trip(ramp(9, 20, dtype=dtype), metadata=None, **settings)
    assert copy.byteorder == settings.get("byteorder", "<")
    assert copy.pages[0].compression.name == settings.get("compression", "none").upper()
    assert copy.pages[0].is_tiled == ("tile" in settings)


@pytest.mark.parametrize("metadata", [None, {"axes": "HYX"}])
def test_other_axes_are_q_and_can_be_passed_to_write(round_trip, tmp_path, metadata):
    image, copy = round_trip(ramp(2, 5, 6), metadata=metadata)
    assert (image.axes, copy.series[0].axes) == ("QYX", "HYX" if metadata else "IYX")
    ss.io.write(tmp_path / "crop.tif", image.data[:, :3], axes=image.axes)
    assert tifffile.imread(tmp_path / "crop.tif").shape == (2, 3, 6)


def test_an_image_pickles_and_its_spacing_cannot_be_changed_in_vain(round_trip):
    image, _ = round_trip(ramp(5, 6), resolution=(100, 100), resolutionunit="centimeter")
    with pytest.raises(TypeError):
        image.spacing["X"] = 1
    assert pickle.loads(pickle.dumps(image)).spacing == {"X": 100, "Y": 100}


def test_jpeg_compression_is_not_applied_again(round_trip):
    image, copy = round_trip(ramp(16, 16, 3, dtype="u1"), compression="jpeg")
    assert (image.colour, copy.pages[0].compression.name) == ("rgb", "ADOBE_DEFLATE")


@pytest.mark.parametrize("shape", [(1, 5, 6), (3, 5, 6), (4, 5, 6), (2, 5, 3), (2, 3, 5, 1)])
def test_stacks_do_not_turn_into_colours(round_trip, shape):
    image, copy = round_trip(ramp(*shape), photometric="minisblack")
    assert (image.channel_axis, image.alpha, copy.pages[0].samplesperpixel) == (None, None, 1)


@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
def test_samples_that_were_called_channels_keep_that_name(round_trip, photometric):
    settings = {"photometric": photometric, "planarconfig": "contig", "metadata": {"axes": "YXC"}}
    image, copy = round_trip(ramp(5, 6, 3), **settings)
    assert (image.channel_axis, copy.series[0].axes, copy.pages[0].axes) == (2, "YXC", "YXS")


@pytest.mark.parametrize(
    ("axes", "shape"), [("X", (7,)), ("YXC", (5, 6, 4)), ("TZYX", (2, 3, 5, 4))]
)
def test_a_bare_array_is_written_with_its_axes(tmp_path, axes, shape):
    ss.io.write(tmp_path / "a.tif", ramp(*shape), axes=axes)
    image = ss.io.read(tmp_path / "a.tif")
    assert (image.axes, image.data.shape) == (axes, shape)


def test_a_stack_appended_plane_by_plane_is_one_image(tmp_path):
    for plane in (stack := ramp(3, 5, 6)):
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    image = ss.io.read(tmp_path / "a.tif")
    ss.io.write(tmp_path / "b.tif", image.data, like=image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), stack)


def test_imagej_hyperstack(round_trip):
    luts = [ramp(3, 256, dtype="u1")] * 2
    metadata = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "finterval": 2.5, "LUTs": luts}
    metadata |= {"Info": "Größe", "Labels": list("abcdefghijkl")}
    pixels = ramp(2, 3, 2, 5, 6)
    image, copy = round_trip(pixels, imagej=True, resolution=(10, 5), metadata=metadata)
    assert image.spacing == pytest.approx({"X": 0.1, "Y": 0.2, "Z": 0.5})
    assert (image.axes, image.channel_axis, copy.series[0].axes) == ("TZCYX", 2, "TZCYX")
    assert copy.pages[0].resolution == (10, 5)
    for key in metadata.keys() - {"axes"}:
        np.testing.assert_array_equal(copy.imagej_metadata[key], metadata[key])


@pytest.mark.parametrize("change", [{"dtype": "f8"}, {"name": "b.ome.tif"}])
def test_imagej_becomes_ome_by_name_or_for_a_type_that_it_lacks(round_trip, change):
    metadata = {"axes": "ZYX", "spacing": 300, "unit": "nm"}
    _, copy = round_trip(ramp(3, 5, 6), imagej=True, metadata=metadata, **change)
    assert (copy.series[0].kind, copy.series[0].axes) == ("ome", "ZYX")
    assert ss.io.read(copy.filehandle.path).spacing["Z"] == pytest.approx(0.3)


@pytest.mark.parametrize("dtype", [None, "f4"])
@pytest.mark.parametrize("axes", ["TCZYX", "ZTCYX", "TZYXS"])
def test_ome_keeps_its_annotations(round_trip, axes, dtype):
    metadata = {"axes": axes, "PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 0.4}
    metadata |= {"Name": "Zoë's cells", "Channel": {"Name": ["DAPI", "GFP", "RFP"]}}
    photometric = "rgb" if "S" in axes else "minisblack"
    settings = {"ome": True, "photometric": photometric, "metadata": metadata}
    image, copy = round_trip(ramp(2, 3, 2, 5, 3), dtype=dtype, **settings)
    assert image.spacing == pytest.approx({"X": 0.08, "Z": 0.4})
    assert (copy.series[0].kind, copy.series[0].axes) == ("ome", axes)
    assert ss.io.read(copy.filehandle.path).spacing == image.spacing
    assert all(text in copy.ome_metadata for text in ("DAPI", "Zoë's cells"))


def test_one_series_of_several(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(ramp(5, 6), metadata={"PhysicalSizeX": 1})
        file.write(second := ramp(2, 7, 8), metadata={"axes": "ZYX", "PhysicalSizeX": 2})
    with pytest.warns(UserWarning, match="holds 2 images"):
        assert ss.io.read(path).data.shape == (5, 6)
    with pytest.raises(ValueError, match="no series 2"):
        ss.io.read(path, series=2)
    image = ss.io.read(path, series=1)
    ss.io.write(tmp_path / "b.tif", image.data, like=image)
    copy = ss.io.read(tmp_path / "b.tif")
    assert (copy.axes, copy.spacing, copy.n_series) == ("ZYX", {"X": 2}, 1)
    np.testing.assert_array_equal(copy.data, second)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("dtype", "nodata"), [("i2", "-9999"), ("f4", "-3.40282346638529e+38"), ("f4", "nan")]
)
def test_geotiff(round_trip, dtype, nodata, byteorder):
    tags = [
        (33550, "d", 3, (30.0, 30.0, 0.0)),
        (33922, "d", 6, (0.0, 0.0, 0.0, 4e5, 5e6, 0.0)),
        (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
        (34737, "s", 0, "WGS 84|"),
        (318, "2I", 2, (1, 3, 1, 4)),
    ]
    pixels = ramp(2, 5, 6, dtype=dtype)
    pixels[0, 1, 2] = float(nodata)
    settings = {"planarconfig": "separate", "byteorder": byteorder, "metadata": None}
    extra = [*tags, (42113, "s", 0, nodata)]
    image, copy = round_trip(pixels, extratags=extra, description="a map", **settings)
    assert (image.axes, image.alpha, copy.pages[0].description) == ("SYX", None, "a map")
    assert np.argwhere(np.ma.masked_invalid(image.data).mask).tolist() == [[0, 1, 2]]
    assert all(copy.pages[0].tags[code].value == value for code, _, _, value in tags)
    np.testing.assert_equal(float(copy.pages[0].tags[42113].value), pixels[0, 1, 2])


def test_alpha_may_lie_between_bands(round_trip):
    pixels, extras = ramp(5, 6, 5), ["unassalpha", "unspecified"]
    image, copy = round_trip(pixels, photometric="rgb", extrasamples=extras)
    np.testing.assert_array_equal(image.alpha, pixels[..., 3])
    np.testing.assert_array_equal(image.data, pixels[..., [0, 1, 2, 4]])
    assert copy.pages[0].extrasamples == (2, 0)


def test_axes_undo_a_stack_that_was_stored_as_rgba(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", stack := ramp(4, 5, 6), photometric="rgb")
    image = ss.io.read(path, axes="ZYX")
    assert (image.colour, image.alpha, image.data.shape) == ("grey", None, stack.shape)
    ss.io.write(path, image.data, like=image)
    copy = ss.io.read(path)
    assert (copy.axes, copy.alpha) == ("ZYX", None)


def test_a_palette_is_expanded_and_returns_only_if_nothing_changed(round_trip, tmp_path, rng):
    palette, indices = rng.integers(0, 255, (3, 256), np.uint16), ramp(5, 6, dtype="u1")
    image, copy = round_trip(indices, colormap=palette * 257)
    np.testing.assert_array_equal(image.data, palette.T[indices].astype("u1"), strict=True)
    assert copy.pages[0].photometric.name == "PALETTE"
    ss.io.write(tmp_path / "c.tif", image.data + 1, like=image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "c.tif"), image.data + 1)
    ss.io.write(tmp_path / "d.tif", image.data, like=image, history="only copied")
    assert b"only copied" in (tmp_path / "d.tif").read_bytes()


def test_an_imagej_palette_only_colours_intensities(round_trip):
    image, copy = round_trip(ramp(5, 6, dtype="u1"), imagej=True, colormap=ramp(3, 256))
    assert image.axes == "YX"
    np.testing.assert_array_equal(copy.pages[0].colormap, ramp(3, 256))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_looks_as_the_tiff_did(round_trip, tmp_path, orientation):
    pixels, tags = ramp(5, 6, dtype="u1"), [(274, "H", 1, orientation)]
    image, copy = round_trip(pixels, photometric="miniswhite", extratags=tags)
    assert copy.pages[0].tags.valueof(274, 1) == orientation
    ss.io.write(tmp_path / "c.png", image.data, like=image)
    shown = Image.fromarray(255 - pixels)
    shown.getexif()[274] = orientation
    np.testing.assert_array_equal(
        ss.io.read(tmp_path / "c.png").data, ImageOps.exif_transpose(shown)
    )


def test_premultiplied_colours_are_divided_for_png(round_trip, tmp_path):
    pixels = np.full((2, 2, 4), (10, 20, 51, 51), np.uint8)
    image, _ = round_trip(pixels, photometric="rgb", extrasamples=["assocalpha"])
    ss.io.write(tmp_path / "c.png", image.data, like=image)
    assert ss.io.read(tmp_path / "c.png").data[0, 0].tolist() == [50, 100, 255]


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dialect", [{}, {"imagej": True}, {"ome": True}, {"metadata": None}])
def test_a_cut_off_stack_is_never_read_in_part(tmp_path, rng, dialect, compression):
    stack = rng.integers(1, 60_000, (5, 12, 12), np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", stack, compression=compression, **dialect)
    content = path.read_bytes()
    for length in range(4, len(content), 53):
        path.write_bytes(content[:length])
        try:
            data = ss.io.read(path).data
        except ValueError:
            continue
        np.testing.assert_array_equal(data, stack)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", ramp(4, 4), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name in "ImageWidth", "ImageLength", "RowsPerStrip":
            file.pages[0].tags[name].overwrite(60_000)
    with pytest.raises(ValueError, match="3,600,000,000 samples"):
        ss.io.read(path)
