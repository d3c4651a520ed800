"""The version of Reins. It stands apart from the package's root, which imports the callback."""

__version__ = "0.1.0"
