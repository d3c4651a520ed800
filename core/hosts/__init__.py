"""What surrounds the engine while it runs: the supervisor, and the thread or process that trains."""
