from pathlib import Path

import numpy as np
import pytest
from skimage import data

import sparsesig as ss
from sparsesig.sensing import Measurements, decode, encode

IMAGE = data.camera()[110:158, 220:270]
STORED = Path(__file__).with_name("measurements_v1.npz")
BLOCKS = np.kron([[10.0, 50.0], [200.0, 120.0]], np.ones((12, 15)))


def test_more_bits_decode_better_and_the_rounding_error_is_recorded():
    errors = []
    for bits in 1, 3, 12:
        sent = encode(IMAGE, ratio=0.5, bits=bits, seed=3)
        exact = ss.operators.Hadamard(IMAGE.shape, 1200, seed=3)(IMAGE - IMAGE.mean())
        assert sent.codes.max() < 2**bits
        rounding = sent.lowest + sent.step * sent.codes - exact
        assert np.sqrt(np.mean(rounding**2)) == pytest.approx(sent.sigma)
        errors.append(np.std(decode(sent) - IMAGE) / IMAGE.std())
    assert 0.7 > errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.1


def test_colour_survives_a_file_without_its_seed(tmp_path):
    colour, seed = data.astronaut()[90:122, 190:222], 2**100
    encode(colour, ratio=0.5, seed=seed, channel_axis=-1).without_seed().save(tmp_path / "sent")
    received = Measurements.load(tmp_path / "sent")
    assert np.std(decode(received, seed=seed) - colour) < 5
    with pytest.raises(ValueError, match="pass seed="):
        decode(received)
    with pytest.raises(ValueError, match="seed 1 is not"):
        decode(received, seed=1)


def test_a_file_of_version_1_decodes_and_is_encoded_again_to_the_bit():
    stored = Measurements.load(STORED)
    assert np.abs(decode(stored) - BLOCKS).mean() < 1
    np.testing.assert_array_equal(encode(BLOCKS, ratio=0.5, bits=8, seed=11).codes, stored.codes)


def test_full_and_fine_measurements_decode_to_the_image():
    image = IMAGE[:32, :32]
    np.testing.assert_allclose(decode(encode(image, ratio=1, bits=16)), image, atol=0.05)


def test_a_flat_image_is_exact():
    np.testing.assert_array_equal(decode(encode(np.full((25, 25), 3))), 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"format": "other"}, "does not hold"),
        ({"shape": [2, 2]}, "damaged"),
        ({"shape": [10**6, 10**6]}, "damaged"),
        ({"step": np.nan}, "damaged"),
        ({"seed": "x"}, "damaged"),
        ({"codes": np.array([None])}, "damaged"),
    ],
)
def test_a_wrong_file_is_named(changes, message, tmp_path):
    with np.load(STORED) as fields:
        np.savez(tmp_path / "wrong.npz", **dict(fields) | changes)
    with pytest.raises(ValueError, match=f"wrong.npz.*{message}"):
        Measurements.load(tmp_path / "wrong.npz")


def test_a_cut_off_file_is_named_and_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "cut.npz"
    path.write_bytes(STORED.read_bytes()[:900])
    with pytest.raises(ValueError, match=r"cut\.npz is damaged"):
        Measurements.load(path)
    monkeypatch.setattr(np, "savez_compressed", lambda file, **_: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        encode(BLOCKS).save(path)
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [STORED.read_bytes()[:900]]


@pytest.mark.parametrize(
    "options", [{"ratio": 25}, {"ratio": 0}, {"bits": 17}, {"bits": 0}, {"seed": 1.5}]
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        encode(IMAGE, **options)
