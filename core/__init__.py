"""This package holds everything that needs no Qt."""
