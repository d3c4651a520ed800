"""Other tools' logs. They are only ever read, and nothing in them is unpickled."""
