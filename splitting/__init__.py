"""Which rows train, which set the threshold, and which are tested. No other code decides that."""
