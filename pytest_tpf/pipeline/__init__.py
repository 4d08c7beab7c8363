"""Reads a description of a pipeline into steps and types, and generates values of those types."""
