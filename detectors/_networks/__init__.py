"""The neural detectors' networks and training loops."""
