"""The menus and the toolbar, and what their actions do."""
