"""The members of the ensemble, and the p-values through which they are combined."""
