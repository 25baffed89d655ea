"""The built-in data sets. Each file registers its own, and their scenarios."""
