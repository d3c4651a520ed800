"""This package holds small utilities that know nothing of runs."""
