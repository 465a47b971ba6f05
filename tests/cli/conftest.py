import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from langgraph_eom.cli import main
from tests.servers.openai import OpenAIServer

CONFIG = """\
[data]
file = "tasks.csv"

[budget]
actions = 60

[[roles]]
name = "solver"
prompt = "Answer."
max_tokens = 20
"""


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out.splitlines()[-1])

    @property
    def error(self):
        assert self.status != 0
        assert "Traceback" not in self.err
        return self.err.splitlines()[-1]


@pytest.fixture
def eom(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "EOM_TRACEBACK", "LANGSMITH_TRACING"):
        monkeypatch.delenv(name, raising=False)

    def run(*words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as exit:
            status = exit.code
        return Ran(status, *capsys.readouterr())

    yield run
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def doubler(request):
    """Doubles the number it is given, but only under the prompt that it writes as a mutator."""
    system, last = request["messages"][0]["content"], request["messages"][-1]["content"]
    if system.startswith("You improve"):
        return "<prompt>Double the number.</prompt>"
    return str(2 * int(last.split()[-1])) if "Double" in system else "No idea"


@pytest.fixture
def server():
    with OpenAIServer(doubler) as server:
        server.options = ("--model", "stand-in", "--base-url", server.url)
        yield server


@pytest.fixture
def config(eom):
    Path("tasks.csv").write_text("question,answer\n" + "".join(f"Take {n},{2 * n}\n" for n in range(5000, 5024)))
    Path("task.toml").write_text(CONFIG)
    return Path("task.toml")
