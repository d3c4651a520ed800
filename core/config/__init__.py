"""This package holds a run's settings, their validation and the presets."""
