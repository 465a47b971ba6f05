"""The time to import the package, and what `eom --help` loads."""

import subprocess
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.speed.table import Line

PEER = "import langgraph.graph"
OURS = ("import langgraph_eom", "from langgraph_eom import Economy, EconomyRouter")
TIMED = "import time; started = time.process_time(); {}; print(time.process_time() - started)"
HELP = """
import atexit, sys
atexit.register(lambda: print(sum(name.split(".")[0] == "langgraph" for name in sys.modules)))
from langgraph_eom.cli import main
sys.argv = ["eom", "--help"]
main()
"""


def _last_number(code: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1])


def measure(quick: bool) -> Iterator[Line]:
    rounds = [{code: _last_number(TIMED.format(code)) for code in (PEER, *OURS)} for _ in range(1 if quick else 7)]
    for code in OURS:
        ratio = median(times[code] / times[PEER] for times in rounds)
        ours, peer = (1000 * median(times[name] for times in rounds) for name in (code, PEER))
        yield Line(f"`{code}`", "≤ 1.2x", f"{ours:.0f} ms ({ratio:.2f}x)", f"`{PEER}` {peer:.0f} ms", ratio <= 1.2)
    loaded = _last_number(HELP)
    yield Line("LangGraph modules that `eom --help` loads", "0", f"{loaded:.0f}", "", not loaded, {"modules": loaded})
