"""Compares a release with its baseline: the release before, live or recorded."""
