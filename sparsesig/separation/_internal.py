"""What the other packages may use besides the public names. It is no promise to users."""

from ._channels import filled_from_other_channels
from ._clicks import clicks_in
from ._separate import NAMES, checked_names
