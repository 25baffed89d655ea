"""A model to keep: its inputs, its scoring, its file, and its state in service."""
