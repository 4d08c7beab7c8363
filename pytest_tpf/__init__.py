"""Checks that a TPF deployment keeps the FUNCTION contract."""
