"""Features that are generated as they are needed: from continuous families, and as formulas."""

from ._families import Family, FourierFeatures, GaborFilters, GaussianKernels, Wavelets
from ._formulas import Formula, Formulas, find_formulas
from ._learn import FeatureModel, learn_features

__all__ = [
    "Family",
    "FeatureModel",
    "Formula",
    "Formulas",
    "FourierFeatures",
    "GaborFilters",
    "GaussianKernels",
    "Wavelets",
    "find_formulas",
    "learn_features",
]
