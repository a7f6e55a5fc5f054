import numpy as np
import pytest
from scipy.io import wavfile

from sparsesig.cli import main

T = np.arange(2000)
CHORD = np.sin(0.11 * T) + 0.8 * np.sin(0.173 * T)


def declipped(folder, samples, *flags):
    wavfile.write(folder / "in.wav", 8000, samples)
    assert main(["declip", str(folder / "in.wav"), "-o", str(folder / "out.wav"), *flags]) == 0
    rate, result = wavfile.read(folder / "out.wav")
    assert (rate, result.dtype, result.shape) == (8000, samples.dtype, samples.shape)
    return result


def test_peaks_that_fit_keep_their_values(tmp_path):
    clean = 1000 * np.column_stack([CHORD, -CHORD])
    result = declipped(tmp_path, clean.clip(-1200, 1400).astype("i2"), "--limits=-1200,1400")
    assert np.std(result - clean) < 5


@pytest.mark.parametrize(("dtype", "silence"), [("i2", 0), ("u1", 128)])
def test_sound_at_full_scale_is_turned_down(dtype, silence, tmp_path, capsys):
    bounds = np.iinfo(dtype)
    loud = np.rint(silence + 0.7 * (bounds.max - silence) * CHORD)
    result = declipped(tmp_path, loud.clip(bounds.min, bounds.max).astype(dtype))
    assert "turned down" in capsys.readouterr().err
    assert np.std((result - float(silence)) / (bounds.max - silence) - CHORD / 1.8) < 0.02


def test_a_picture_is_refused(tmp_path, capsys):
    np.save(tmp_path / "a.npy", np.eye(40))
    assert main(["declip", str(tmp_path / "a.npy"), "-o", str(tmp_path / "b.npy")]) == 1
    assert "no signal" in capsys.readouterr().err
