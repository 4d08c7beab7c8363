"""What stands between a function that we start and the world: the gateway, and the services behind it."""
