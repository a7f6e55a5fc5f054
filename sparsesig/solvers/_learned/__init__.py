"""Learned ISTA."""
