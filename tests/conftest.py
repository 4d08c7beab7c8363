import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# For the benchmarks, whose corpus the tests use.
sys.path.append(str(Path(__file__).parents[1]))

# Set before any test runs, so that no credential chain asks a metadata address or finds real keys.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="AKIDEXAMPLE",
    AWS_SECRET_ACCESS_KEY="dummy-secret-access-key",
)
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "GITHUB_STEP_SUMMARY"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def quick_garbage_collection():
    """Hypothesis collects garbage once in each new thread, and would walk all that earlier tests have loaded."""
    gc.collect()
    gc.freeze()
