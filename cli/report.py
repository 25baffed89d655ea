from occbench.cli import options


def report(folder: options.ResultsFolder) -> None:
    """Write DIR/report.html, one page that opens offline, and its figures as PDF and PNG."""
    from occbench.benchmarks import Results
    from occbench.benchmarks.report.page import write_report

    print(write_report(Results.load(folder)))
