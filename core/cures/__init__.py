"""Try changes of a run's settings as a batch of short runs, and say which of them help."""
