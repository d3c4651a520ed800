"""Build the Episodes tab from its parts."""
