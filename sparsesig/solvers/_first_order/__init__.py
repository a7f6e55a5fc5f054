"""Algorithms that need only products with the operator, and proximal maps."""
