"""This package holds the statistics over several runs, and their export to CSV."""
