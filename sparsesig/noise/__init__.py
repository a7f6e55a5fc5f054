"""Models of noise, and their estimation from a single image."""

from ._estimate import estimate_noise
from ._model import NoiseModel

__all__ = ["NoiseModel", "estimate_noise"]
