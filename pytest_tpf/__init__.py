"""Checks that a TPF deployment keeps the FUNCTION contract. The public API is `pytest_tpf.api`.

pytest imports this package on every run, with or without a target, so it imports nothing itself.
"""
