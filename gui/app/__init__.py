"""This package starts the application, or reports why it cannot start."""
