"""This package builds the training VecEnv, and gives the engine access to the environments inside it."""
