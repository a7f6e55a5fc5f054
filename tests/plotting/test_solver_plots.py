import numpy as np
import pytest
from matplotlib.figure import Figure

import sparsesig as ss


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_path_shows_the_used_coefficients_under_their_own_names(ax):
    path = ss.solvers.lasso_path(np.eye(3), [3.0, 0.0, -1.0])
    assert ss.plotting.plot_path(path, labels=["$\\bad{$", "b", "_c"], ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$\\bad{$", "_c"]
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), [0, 0, -1])


def test_a_selection_marks_its_choice(ax, rng):
    A = rng.standard_normal((20, 3))
    choice = ss.solvers.choose_lam(
        A, A[:, 0] + rng.standard_normal(20), ss.penalties.L1(1), n_lams=4
    )
    assert ss.plotting.plot_selection(choice, ax=ax).lines[1].get_xdata()[0] == choice.lam


def test_thresholding_draws_the_prox(ax):
    v, shrunk = ss.plotting.plot_thresholding(ss.penalties.L1(1), step=2, ax=ax).lines[1].get_data()
    np.testing.assert_allclose(shrunk, v - np.clip(v, -2, 2))


def test_an_empty_history_is_refused(ax):
    with pytest.raises(ValueError, match="callback"):
        ss.plotting.plot_convergence([], ax=ax)
