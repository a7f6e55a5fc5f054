"""What the other packages may use besides the public names. It is no promise to users."""

from ._classification import encoded
from ._curvature import Curvature, sample_sum
from ._labels import CLASSIFICATION_LOSSES, classification_loss, stratified_folds, winners
