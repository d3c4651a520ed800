"""Set a checkout up in `.venv`, for `start`.

This runs in whatever Python the user has, so it keeps to the standard library of Python 3.6.
"""
