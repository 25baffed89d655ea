"""How time and memory grow with ten times the rows, or the trials.

Run ``python tools/growth.py [PART ...] --out results/growth``. ``--share 0.05`` is a quick trial.
"""

from functools import partial

from growth_detectors import detector
from growth_store import store
from parts import run_parts

from occbench.detectors import available

if __name__ == "__main__":
    detectors = {name: partial(detector, name) for name in available()}
    run_parts(__doc__, {"store": store, **detectors})
