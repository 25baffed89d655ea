"""From a suite to its trials: which detector, with which parameters, on which rows."""
