"""This package holds the state that the window shows, and no widgets."""
