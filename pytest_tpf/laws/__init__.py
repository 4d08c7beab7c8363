"""The laws between calls, as declarations over the core. The suites say which requirement holds which."""
