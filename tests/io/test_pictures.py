"""PNG, JPEG, BMP, WebP and .npy, checked with the libraries that other programs use."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import sparsesig as ss

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def copied(source, name):
    image = ss.io.read(source)
    ss.io.write(target := source.with_name(name), image.data, like=image)
    return target


@pytest.fixture
def rgb(rng):
    return rng.integers(0, 256, (6, 10, 3), np.uint8)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_png_keeps_its_depth_and_sets_alpha_aside(tmp_path, rng, dtype, samples):
    pixels = rng.integers(0, np.iinfo(dtype).max, (5, 7, samples), dtype).squeeze()
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    image = ss.io.read(path)
    assert (image.axes, image.channel_axis) == (("YX", None) if samples < 3 else ("YXS", 2))
    assert (image.alpha is not None) == (samples in (2, 4))
    stored = imagecodecs.png_decode(copied(path, "b.png").read_bytes())
    np.testing.assert_array_equal(stored, pixels, strict=True)
    np.testing.assert_array_equal(tifffile.imread(copied(path, "b.tif")), pixels, strict=True)
    assert (ss.io.read(tmp_path / "b.tif").alpha is None) == (image.alpha is None)


@pytest.mark.parametrize(("name", "extra"), [("a.png", {"transparency": 0}), ("a.bmp", {})])
def test_palettes_are_expanded(tmp_path, rgb, name, extra):
    Image.fromarray(rgb).quantize(8).save(path := tmp_path / name, **extra)
    image = ss.io.read(path)
    with Image.open(path) as picture:
        shown = np.asarray(picture.convert("RGBA"))
    np.testing.assert_array_equal(image.data, shown[..., :3])
    if extra:
        np.testing.assert_array_equal(image.alpha, shown[..., 3])


def test_png_keeps_gamma_and_text(tmp_path, rgb):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Author", "Zoë")
    chunks.add(b"gAMA", struct.pack(">I", 45455))
    Image.fromarray(rgb).save(path := tmp_path / "a.png", pnginfo=chunks)
    with Image.open(copied(path, "b.png")) as copy:
        assert (copy.info["Author"], copy.info["gamma"]) == ("Zoë", 0.45455)


@pytest.mark.parametrize("target", ["b.png", "b.jpg", "b.tif"])
@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.tif"])
def test_profile_and_spacing_cross_formats(tmp_path, rgb, source, target):
    Image.fromarray(rgb).save(path := tmp_path / source, icc_profile=PROFILE, dpi=(254, 127))
    assert ss.io.read(path).spacing == pytest.approx({"X": 100, "Y": 200})
    with Image.open(copied(path, target)) as copy:
        assert copy.info["icc_profile"] == PROFILE
        assert tuple(map(float, copy.info["dpi"])) == pytest.approx((254, 127))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_upright_once(tmp_path, rgb, orientation):
    exif = Image.Exif()
    exif.update({274: orientation, 271: "Maker"})
    Image.fromarray(rgb).save(path := tmp_path / "a.jpg", exif=exif, dpi=(254, 127))
    with Image.open(path) as picture:
        upright = np.asarray(ImageOps.exif_transpose(picture))
    image = ss.io.read(path)
    np.testing.assert_array_equal(image.data, upright)
    assert image.spacing["X"] == pytest.approx(200 if orientation > 4 else 100)
    for name in "b.jpg", "b.png":
        with Image.open(copied(path, name)) as copy:
            assert copy.getexif()[271] == "Maker"
            assert np.asarray(ImageOps.exif_transpose(copy)).shape == upright.shape


def test_cmyk_stays_cmyk_where_it_can(tmp_path, rng):
    Image.frombytes("CMYK", (10, 6), rng.bytes(240)).save(path := tmp_path / "a.jpg")
    image = ss.io.read(path)
    assert (image.colour, image.alpha, image.data.shape) == ("cmyk", None, (6, 10, 4))
    with Image.open(copied(path, "b.jpg")) as copy:
        assert copy.mode == "CMYK"
        assert np.abs(np.asarray(copy, float) - image.data).mean() < 4
    with Image.open(copied(path, "b.tif")) as copy:
        assert copy.mode == "CMYK"
    with pytest.warns(UserWarning, match="CMYK"):
        png = copied(path, "b.png")
    with Image.open(path) as inks:
        np.testing.assert_array_equal(ss.io.read(png).data, inks.convert("RGB"))


@pytest.mark.parametrize(("name", "samples"), [("a.webp", 4), ("a.bmp", 3), ("a.npy", 4)])
def test_other_lossless_formats_return_every_value(tmp_path, rng, name, samples):
    pixels = rng.integers(0, 256, (6, 10, samples), np.uint8)
    pixels[:3, :, -1] = 0  # WebP would drop the colour of transparent pixels
    ss.io.write(tmp_path / name, pixels)
    image = ss.io.read(tmp_path / name)
    np.testing.assert_array_equal(image.data, pixels[..., :3])
    if samples == 4:
        np.testing.assert_array_equal(image.alpha, pixels[..., 3])


def test_axes_say_what_a_bare_array_is(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones((5, 6, 4), ">f4"))
    image = ss.io.read(path, axes="yxc")
    assert (image.axes, image.alpha, image.data.dtype) == ("YXC", None, np.float32)
    for wrong in "YX", "YYX", "ABC", "TZY":
        with pytest.raises(ValueError, match="axes must"):
            ss.io.read(path, axes=wrong)


def test_the_content_decides_the_format(tmp_path, rgb):
    Image.fromarray(rgb).save(path := tmp_path / "a.jpg", "PNG")
    np.testing.assert_array_equal(ss.io.read(path).data, rgb)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.webp", "a.npy", "a.tif"])
def test_the_size_limit_is_exact_and_cut_off_files_are_named(tmp_path, rgb, name):
    ss.io.write(path := tmp_path / name, rgb)
    assert ss.io.read(path, max_samples=rgb.size).data.shape == rgb.shape
    with pytest.raises(ValueError, match=f"{name} holds 180 samples.*max_samples"):
        ss.io.read(path, max_samples=rgb.size - 1)
    content = path.read_bytes()
    for length in 0, 5, 20, len(content) // 2, len(content) - 20:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=name):
            ss.io.read(path)


def test_huge_images_are_refused_from_their_headers(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0)
    crc = struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + crc)
    with (tmp_path / "a.npy").open("wb") as file:
        fields = {"descr": "<f8", "fortran_order": False, "shape": (60_000, 60_000)}
        np.lib.format.write_array_header_1_0(file, fields)
    Image.new("L", (4, 4)).save(bmp := tmp_path / "a.bmp")
    content = bmp.read_bytes()
    bmp.write_bytes(content[:18] + struct.pack("<II", 60_000, 60_000) + content[26:])
    for name in "a.png", "a.npy", "a.bmp":
        with pytest.raises(ValueError, match="3,600,000,000 samples"):
            ss.io.read(tmp_path / name)


def test_pickles_and_animations_are_refused(tmp_path, rgb):
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(ValueError, match="not numbers"):
        ss.io.read(tmp_path / "a.npy")
    for name in "a.png", "a.webp":
        second = Image.fromarray(~rgb)
        Image.fromarray(rgb).save(tmp_path / name, save_all=True, append_images=[second])
        with pytest.raises(ValueError, match="animation"):
            ss.io.read(tmp_path / name)
