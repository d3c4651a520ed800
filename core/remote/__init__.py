"""This package reaches Reins on another machine, through the standard streams of the system's `ssh`.

A module that has two ends holds both: the function that runs on the host, and what calls it from here.
"""
