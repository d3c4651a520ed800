"""This package plays episodes with a policy or the user's keys, in a process that is separate from training."""
