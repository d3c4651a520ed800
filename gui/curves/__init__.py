"""This package holds the data behind the charts, and no widgets."""
