"""The members of the ensemble, and the scale that they share."""
