"""Seeds times a grid of settings, trained through a queue on this machine or on Slurm."""
