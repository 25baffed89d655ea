"""Run suites of detectors on scenarios, and rank the results."""
