"""The pytest-tpf command."""
