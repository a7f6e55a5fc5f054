"""What the other packages may use besides the public names. It is no promise to users."""

from ._plan import contents_of
from ._series import plan_for_series
from ._text import provenance
