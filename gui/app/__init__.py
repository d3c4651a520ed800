"""Starting the application."""
