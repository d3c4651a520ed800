"""Behaviour cloning from the user's demonstrations, between SB3's updates."""
