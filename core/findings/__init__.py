"""This package holds the findings, which tell the user of problems in a run, and the wording of each."""
