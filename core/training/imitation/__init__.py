"""This package runs behaviour cloning on the user's demonstrations, between SB3's updates."""
