"""This package holds the graphical interface, and is the only part of Reins that uses Qt."""
