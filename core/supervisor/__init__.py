"""This package holds the supervisor, which runs beside a trainer, writes the run folder and serves clients.

It does not need torch.
"""
