"""This package has the page that shows a study."""
