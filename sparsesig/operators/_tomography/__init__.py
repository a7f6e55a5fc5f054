"""The Radon transform, for parallel and for diverging rays."""
