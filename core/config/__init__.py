"""The typed specification of a run: its settings, their checks, and the presets."""
