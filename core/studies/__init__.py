"""This package runs studies: Optuna searches for settings, and the best are trained again on fresh seeds."""
