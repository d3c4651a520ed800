"""The training VecEnv, and the way that the engine reaches the environments inside it."""
