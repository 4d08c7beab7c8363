"""Recordings of real TPF and real pipeline files, which lie beside the checkout."""

import json
import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"

# CI must not go green by skipping them.
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("TPF_REQUIRE_SHARED"), reason="../shared is absent"
)


def recorded(name):
    """The lines of a recording; none where ../shared is absent."""
    if not SHARED.is_dir() and not os.environ.get("TPF_REQUIRE_SHARED"):
        return []
    return [json.loads(line) for line in (SHARED / "recordings" / name).read_text("utf-8").splitlines()]
