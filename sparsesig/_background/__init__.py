"""The package's one estimator of backgrounds, for signals, pictures and volumes."""

from ._estimate import background_width, counting_step, estimate_background, local_scatter
from ._splines import Splines, along_axes
