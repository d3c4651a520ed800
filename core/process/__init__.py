"""This package starts child processes, communicates with them and ends them."""
