"""The steps from a request to a job that a trainer can start."""
