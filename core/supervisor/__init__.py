"""The supervisor, which runs beside a trainer, writes the run folder and serves clients. It needs no torch."""
