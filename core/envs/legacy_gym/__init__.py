"""This package runs environments that were written for the old `gym` package."""
