"""Time occbench beside what you would otherwise use, as ratios within one run.

Run ``python tools/bench.py [PART ...] --out results/bench``. ``--share 0.05`` is a quick trial.
The neighbours part needs faiss-cpu.
"""

from bench_commands import commands
from bench_compare import compare
from bench_neighbours import lof, neighbours
from bench_paper import paper
from parts import run_parts

if __name__ == "__main__":
    # Each measured process imports this file, and must not be charged for torch's memory.
    from bench_networks import networks

    parts = commands, neighbours, lof, compare, paper, networks
    run_parts(__doc__, {part.__name__: part for part in parts})
