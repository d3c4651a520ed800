"""Support for environments that were written for the old `gym` package."""
