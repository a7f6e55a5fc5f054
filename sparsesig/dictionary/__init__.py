"""Sparse coding of many small signals, and learning the atoms to code them with."""

from ._coding import sparse_code
from ._dictionary import Dictionary, overcomplete_dct
from ._learning import learn_dictionary

__all__ = ["Dictionary", "learn_dictionary", "overcomplete_dct", "sparse_code"]
