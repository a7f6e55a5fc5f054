"""Coordinate descent on the few columns that matter."""
