"""Write a report on runs as one HTML file that needs no network."""
