"""Print the peak memory and CPU time of `occbench score --explain` on a million generated rows."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

ROWS, NUMERIC_COLUMNS, BLOCK = 1_000_000, 20, 10_000


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(rows)
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            columns = {f"x{place}": rng.normal(size=BLOCK) for place in range(NUMERIC_COLUMNS)}
            columns["site"] = rng.choice(["Oslo", "Zürich", "東京"], BLOCK)
            options = pyarrow.csv.WriteOptions(include_header=start == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def main(detector: str = "rbfdd") -> None:
    occbench = [sys.executable, "-c", "from occbench.cli import main; main()"]
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "normal.csv"), BLOCK)
        write_table(new := Path(folder, "new.csv"), ROWS)
        fit = f"fit normal.csv --detector {detector} --out model"
        subprocess.run(occbench + fit.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        score = "score model new.csv --out scored.csv --explain"
        subprocess.run(occbench + score.split(), cwd=folder, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        peak = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"file {new.stat().st_size / 1e6:.0f} MB, peak {peak / 1e6:.0f} MB, {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
