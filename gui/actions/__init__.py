"""This package holds the menus, the toolbar, and the handlers of their actions."""
