"""raytab against plain eager float32, and against this machine's matrix-multiply rate.

python benchmarks/speed.py [parts] [run] [one-core] [seeds]

With no argument, `parts`, and `run` too if RAYTAB_DATA is set. Only `parts` works without Ray and data.
"""

import os
import pkgutil
import sys

BENCHMARKS = {
    "parts": "parts:time_parts",
    "run": "whole_run:time_whole_run",
    "one-core": "whole_run:time_one_core",
    "seeds": "whole_run:compare_seeds",
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= BENCHMARKS.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or ["parts", *["run"] * bool(os.environ.get("RAYTAB_DATA"))]:
        pkgutil.resolve_name(BENCHMARKS[name])()
