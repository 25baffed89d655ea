"""From a run's figures to ranks, tests and conclusions."""
