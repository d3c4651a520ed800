"""This package turns a user's request into a job that a trainer can start."""
