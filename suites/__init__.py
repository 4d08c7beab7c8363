"""The built-in requirements: ordinary pytest tests, one file a suite or a part of one."""

# In the order in which they run and are listed.
MODULES = (
    "test_shapes",
    "test_pipeline",
    "test_state",
    "test_retries",
    "test_bounds",
    "test_access",
    "test_headers",
    "test_deadlines",
    "test_errors",
    "test_idempotency",
    "test_idempotency_bridge",
    "test_bounds_overflow",
    "test_bounds_bridge",
    "test_instances",
    "test_build",
    "test_orchestration",
    "test_examples",
    "test_dependencies",
    "test_release",
    "test_every_reply",
)
