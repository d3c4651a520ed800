"""This package runs the engine under a supervisor, in a thread or in a child process."""
