"""Reins trains Stable-Baselines3 agents and keeps a person in control while it does."""

__version__ = "0.1.0"
