import difflib
import runpy
import sys
from pathlib import Path

import pytest

from langgraph_eom import Policy
from tests.fakes import team_reply
from tests.servers.openai import OpenAIServer

EXAMPLES = Path(__file__).parents[2] / "examples"


def reply(request):
    first, *rest = request["messages"]
    supervising = first["content"].startswith("Reply with only the name")
    return ["research", "math", "writer"][len(rest) - 1] if supervising else team_reply(request)


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    with OpenAIServer(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "loopback-key")
        monkeypatch.setenv("MODEL", "openai:stand-in")
        yield run_script


@pytest.mark.parametrize("name", ["supervisor.py", "economy.py"])
def test_both_apps_route_through_the_team(run, name):
    assert [line.partition(":")[0] for line in run(name, "Why?")] == ["user", "research", "math", "writer"]


def test_the_two_apps_differ_by_at_most_ten_lines():
    old, new = ((EXAMPLES / name).read_text().splitlines() for name in ("supervisor.py", "economy.py"))
    assert 0 < sum(line[0] in "+-" for line in difflib.ndiff(old, new)) <= 10


def test_the_training_example_saves_a_policy_and_serves_it(run):
    assert run("train.py")[-1] in ("The answer is 42.", "It is about forty.")
    assert [role.name for role in Policy.load("policy.json").roles] == ["math", "writer"]
