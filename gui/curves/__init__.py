"""The data behind the charts. There are no widgets here."""
