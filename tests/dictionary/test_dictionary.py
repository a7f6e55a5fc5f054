import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import fft

import sparsesig as ss
from sparsesig.dictionary import Dictionary, overcomplete_dct


def test_reads_a_stored_version_1_file():
    stored = Dictionary.load(Path(__file__).with_name("dictionary_v1.npz"))
    np.testing.assert_array_equal(stored.atoms, np.eye(6, dtype=np.float32)[:4].reshape(4, 2, 3))
    assert (stored.patch_shape, stored.lam, stored.objective) == ((2, 3), 0.25, 1.5)
    assert stored.history.tolist() == [3, 2]


@pytest.mark.parametrize("report", [{}, {"lam": 0.1, "objective": 2.0, "history": [4.0, 3.0]}])
def test_round_trips(report, tmp_path, rng):
    original = Dictionary(rng.standard_normal((5, 4, 4, 3), np.float32), **report)
    original.save(tmp_path / "atoms")
    for copy in Dictionary.load(tmp_path / "atoms"), pickle.loads(pickle.dumps(original)):
        np.testing.assert_equal(vars(copy), vars(original))
        assert copy.atoms.dtype == np.float32


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "other"}, "does not hold"),
        ({"atoms": np.array([None])}, "damaged"),
        ({"atoms": np.full((2, 2), np.nan)}, "damaged: atoms"),
        ({"lam": "text"}, "damaged: lam"),
    ],
)
def test_refuses_other_files(changes, message, tmp_path):
    fields = {"format": "sparsesig.dictionary", "version": 1, "atoms": np.eye(2), **changes}
    np.savez(tmp_path / "atoms.npz", **fields)
    with pytest.raises(ValueError, match=message):
        Dictionary.load(tmp_path / "atoms.npz")


def test_is_immutable():
    atoms = np.eye(2)
    dictionary = Dictionary(atoms)
    atoms[0, 0] = 5
    assert dictionary.atoms[0, 0] == 1
    assert not dictionary.atoms.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        dictionary.atoms = atoms


@pytest.mark.parametrize("n_signals", [None, 3])
def test_operator_combines_atoms(n_signals, rng):
    atoms = rng.standard_normal((7, 2, 3))
    synthesis = Dictionary(atoms).to_operator(n_signals)
    ss.testing.check_operator(synthesis)
    codes = rng.standard_normal(synthesis.in_shape)
    np.testing.assert_allclose(synthesis(codes), np.tensordot(codes, atoms, 1))


def test_complete_dct_is_scipys():
    spectra = fft.dctn(overcomplete_dct((4, 6), 24).atoms, axes=(1, 2), norm="ortho")
    spectra = spectra.reshape(24, 24)
    np.testing.assert_allclose(spectra[np.argsort(spectra.argmax(axis=1))], np.eye(24), atol=1e-12)


@pytest.mark.parametrize(("shape", "n_atoms"), [(9, 20), ((8, 8), 256), ((1, 5, 2), 33), (6, 3)])
def test_overcomplete_dct_has_distinct_unit_atoms_of_full_rank(shape, n_atoms):
    atoms = overcomplete_dct(shape, n_atoms).atoms.reshape(n_atoms, -1)
    gram = atoms @ atoms.T
    np.testing.assert_allclose(gram.diagonal(), 1)
    np.testing.assert_allclose(atoms[1:].sum(axis=1), 0, atol=1e-12)
    assert abs(np.triu(gram, 1)).max() < 0.9999
    assert np.linalg.matrix_rank(atoms) == min(atoms.shape)
