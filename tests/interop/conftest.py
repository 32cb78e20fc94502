"""These tests run the binary in $ISOFRONT, by default the debug build, on files from other libraries."""

import sys
from pathlib import Path

# The writers of scan files are shared with the benchmark.
sys.path.insert(0, str(Path(__file__).parents[2] / "benches"))
