"""One module a way to reach a function: bytes in, bytes out."""
