"""The model file: what it may hold, how it is written, and how earlier formats are read."""
