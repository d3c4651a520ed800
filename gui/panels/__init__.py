"""This package holds the panels and pages of the main window."""
