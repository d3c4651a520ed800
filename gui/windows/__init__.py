"""This package holds the windows that open beside the main window."""
