"""Measures each figure beside its baseline, in one run: python -m benchmarks"""
