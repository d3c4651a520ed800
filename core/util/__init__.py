"""Small utilities that know nothing of runs."""
