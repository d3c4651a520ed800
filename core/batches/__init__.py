"""This package runs batches: every seed at every point of a grid of settings, on this machine or on Slurm."""
