"""Preprocess, fit and calibrate a threshold: the one procedure behind every command."""
