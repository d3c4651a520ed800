"""This package finds, makes, describes and renders environments, and maps the user's keys to their actions."""
