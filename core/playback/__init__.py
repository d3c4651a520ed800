"""Plays policies, or a person's keys, in real time: in a process of its own, apart from any training."""
