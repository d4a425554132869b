"""A Kubernetes for tests: the real API server, controllers and scheduler, and stand-ins for what runs on machines."""
