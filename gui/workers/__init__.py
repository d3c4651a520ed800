"""This package holds the threads that keep slow work off the GUI thread."""
