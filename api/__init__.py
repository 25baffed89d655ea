"""Benchmark one-class anomaly detectors, and take the best one away."""
