"""The engine: SB3's own learning loop, instrumented. The only package that imports torch."""
