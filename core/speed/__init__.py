"""This package times a run's settings and some changes of them on this machine, and offers the fastest."""
