"""The list of runs, read afresh."""

from sb3_reins.core.runs.listing import RunLister


def list_runs():
    return RunLister().list()
