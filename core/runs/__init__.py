"""This package reads and writes run folders, lists runs, and reads other tools' logs."""
