"""What a run keeps: raw scores, the results folder and its provenance."""
