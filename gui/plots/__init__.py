"""This package holds the live charts, and their export as images and figures."""
