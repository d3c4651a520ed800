"""The run folder: its layout, status, metrics and export."""
