"""Calls that break the protocol or make a step fail, and the known faults of TPF that their replies match."""
