import pytest

import sparsesig as ss
from sparsesig.losses import LeastSquares
from sparsesig.penalties import L1, MCP


@pytest.mark.parametrize(
    ("base", "faults", "message"),
    [
        (L1, {"_prox": lambda self, v, step: L1._prox(self, v, 1.0)}, "not a minimiser"),
        (L1, {"_dual_norm": lambda self, c: 2 * L1._dual_norm(self, c)}, "too large"),
        (L1, {"_dual_norm": lambda self, c: L1._dual_norm(self, c) / 2}, "too small"),
        (L1, {"_value": lambda self, x: -L1._value(self, x)}, "not convex"),
        (MCP, {"_majorant": lambda self, x: L1(0)}, "tangent"),
        (L1, {}, "pickled"),
    ],
)
def test_each_fault_of_a_penalty_is_caught(base, faults, message):
    with pytest.raises(AssertionError, match=message):
        ss.testing.check_penalty(type("Faulty", (base,), faults)(1.0), 8)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"_gradient": lambda self, z: 2 * (z - self.y)}, "gradient does not"),
        ({"_steepest": 0.5}, "smoothness"),
        ({"_conjugate": lambda self, u: 0.0}, "conjugate"),
        ({"_bends": lambda self, z: 0 * z}, "Hessian"),
        ({"_prox": lambda self, v, step: v}, "prox"),
    ],
)
def test_each_fault_of_a_loss_is_caught(faults, message):
    with pytest.raises(AssertionError, match=message):
        ss.testing.check_loss(type("Faulty", (LeastSquares,), faults)([1.0, 2.0, 3.0]))
