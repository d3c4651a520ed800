"""The threads that keep work off the GUI thread."""
