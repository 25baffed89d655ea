"""One file per built-in data set. Each registers itself and its scenarios."""
