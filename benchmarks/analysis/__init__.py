"""From a run's results to ranks, tests and conclusions."""
