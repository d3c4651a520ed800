"""Statistics over several runs, and their export."""
