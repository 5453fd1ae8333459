"""The HTTP routes. Each is a few lines around a service function."""
