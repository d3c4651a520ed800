"""Finding, loading and observing environments, and the keys that drive them."""
