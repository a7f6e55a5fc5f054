"""What the other packages may use besides the public names. It is no promise to users."""

from ._comparison import figure_size, value_range
