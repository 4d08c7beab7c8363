"""One module a suite. They import only the public API, as a team's own tests would."""
