"""This package reads other tools' logs. It never changes them, and unpickles nothing in them."""
