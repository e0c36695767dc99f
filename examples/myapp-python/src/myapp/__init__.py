"""A `MyApp` gets a Deployment and a Service that serve its message."""
