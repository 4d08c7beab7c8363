"""One module a suite. They import only the public API, as a team's own tests would."""

# In the order in which they run and are listed.
MODULES = (
    "shapes",
    "headers",
    "deadlines",
    "errors",
    "idempotency",
    "bounds_input",
    "bounds_output",
    "orchestration",
    "build",
)
