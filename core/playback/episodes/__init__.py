"""Replay recorded episodes, play kept policies on chosen seeds, and map their values, in a child process."""
