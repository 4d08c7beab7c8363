"""A wholesaler's orders: accepted, shipped and settled."""
