"""The time to import the package, and what `eom --help` loads."""

import os
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from tempfile import TemporaryDirectory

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


def _last_number(code: str, bytecode: str) -> float:
    # An installed package has its bytecode cached, whatever this shell's settings.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    return float(subprocess.check_output([sys.executable, "-c", code], text=True, env=environment).split()[-1])


def measure(quick: bool) -> Iterator[Line]:
    with TemporaryDirectory() as bytecode:
        _last_number(TIMED.format(OURS[-1]), bytecode)
        loaded, repeats = _last_number(HELP, bytecode), 1 if quick else 7
        rounds = [{code: _last_number(TIMED.format(code), bytecode) for code in (PEER, *OURS)} for _ in range(repeats)]
    for code in OURS:
        ratio = median(times[code] / times[PEER] for times in rounds)
        ours, peer = (1000 * median(times[name] for times in rounds) for name in (code, PEER))
        yield Line(f"`{code}`", "≤ 1.2x", f"{ours:.0f} ms ({ratio:.2f}x)", f"`{PEER}` {peer:.0f} ms", ratio <= 1.2)
    yield Line("LangGraph modules that `eom --help` loads", "0", f"{loaded:.0f}", "", not loaded, {"modules": loaded})
