"""One module a suite. They import only the public API, as a team's own tests would."""

# In the order in which they run and are listed.
MODULES = (
    "shapes",
    "headers",
    "deadlines",
    "errors",
    "idempotency",
    "bridge_keys",
    "bounds_input",
    "bounds_output",
    "bridge_overflow",
    "bridge_calls",
    "orchestration",
    "build",
)
