"""This package holds the messages that pass between the engine, the supervisor and its clients."""
