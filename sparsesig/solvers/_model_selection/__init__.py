"""Paths over lam, the choice of lam, and unpenalised refits."""
