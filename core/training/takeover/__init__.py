"""This package runs takeovers, in which the user drives the first environment in place of the agent."""
