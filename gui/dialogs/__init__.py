"""This package holds the dialogs, and the form fields that they share."""
