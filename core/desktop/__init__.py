"""This package holds the desktop integration: shortcuts, notifications, and starting without a terminal."""
