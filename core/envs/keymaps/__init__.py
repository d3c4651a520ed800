"""This package holds key maps, which turn the keys that the user holds into actions."""
