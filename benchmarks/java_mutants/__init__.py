"""One-token mutants of real Java steps, and the branches that Schemathesis reaches in the same steps."""
