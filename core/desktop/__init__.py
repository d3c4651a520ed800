"""Reins as a desktop sees it: its shortcuts, its notifications, and life without a terminal."""
