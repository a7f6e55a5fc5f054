"""Basis pursuit by homotopy, and the greedy pursuits."""
