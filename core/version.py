"""Define the version of Reins. It has its own module because the root package imports the callback."""

__version__ = "0.1.0"
