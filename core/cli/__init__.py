"""This package holds the terminal commands."""
