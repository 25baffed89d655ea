from occbench.cli import options


def listing(plugin: options.Plugins = None) -> None:
    """List the detectors, data sets, scenarios, suites and metrics."""
    from occbench.benchmarks.catalogue import catalogue

    options.load_plugins(plugin)
    print(catalogue())
