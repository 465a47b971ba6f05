"""`eom migrate`, `eom edit` and `eom train --from`, on a solver that has learned to double."""

from pathlib import Path

import pytest

from langgraph_eom import Economy, Policy
from langgraph_eom.cli.arguments import parse
from langgraph_eom.cli.run_folder import _fingerprint
from langgraph_eom.tasks.targets import find_target

RENAME = ("--rename", "solver=maths")


@pytest.fixture
def run(eom, config, server):
    """A trained run, whose config has since been given another name for its role, and longer replies."""
    trained = eom("train", config, *server.options, "--json").json
    assert (trained["before"], trained["after"]) == (0, 1)
    config.write_text(config.read_text().replace("solver", "maths").replace("20", "30"))
    return Path(trained["run"])


def test_training_from_a_run_starts_where_that_ended_and_resumes(eom, config, server, run):
    before = (run / "policy.json").read_bytes()
    assert f"add --from runs/{run.name}" in eom("train", config, *server.options, "--dry-run").err
    assert "--rename OLD=NEW" in eom("train", config, "--from", run).error
    assert "eom migrate" in eom("train", config, "--from", run, "--run-dir", run).error
    later = eom("train", config, "--from", run, *RENAME, "--json").json
    assert (later["before"], later["after"]) == (1, 1)
    assert later["run"] != str(run) and (run / "policy.json").read_bytes() == before
    for same in (("--from", run, *RENAME), ("--run-dir", later["run"], *server.options)):
        again = eom("train", config, *same, "--json")
        assert "Resuming" in again.err and (again.json["run"], again.json["before"]) == (later["run"], 1)


def test_a_run_is_migrated_in_place_and_trains_on(eom, config, server, run):
    assert "eom migrate" in eom("train", config, *server.options, "--run-dir", run).error
    assert "eom migrate" in eom("eval", config, "--policy", run).error
    assert eom("migrate", config, run, *RENAME, "--output", "copy.json").status == 0
    assert Economy.open(run).serving.roles[0].name == "solver"
    changes = eom("migrate", config, run, *RENAME, "--json").json["changes"]
    assert changes == {"maths": "renamed from solver; new max_tokens"}
    assert Policy.load(run / "policy.json") == Policy.load("copy.json")
    assert "No role has changed" in eom("migrate", config, run, *RENAME).out
    for _ in range(2):
        trained = eom("train", config, *server.options, "--run-dir", run, "--json").json
        assert (trained["before"], trained["after"]) == (1, 1)


@pytest.mark.parametrize("source", ["", "policy.json"])
def test_a_prompt_is_printed_edited_and_locked(eom, config, server, source):
    run = Path(eom("train", config, *server.options, "--actions", 4, "--limit", 1, "--json").json["run"])
    prompt = eom("edit", run / source, "solver").out
    assert prompt == "Answer.\n"
    Path("prompt.txt").touch()
    assert "is empty" in eom("edit", run / source, "solver", "--prompt-file", "prompt.txt").error
    Path("prompt.txt").write_text(f"{prompt}Be brief.\n")
    assert eom("edit", run / source, "solver", "--prompt-file", "prompt.txt", "--lock").status == 0
    policy = Policy.load(run / "policy.json")
    assert (policy.agents[0].prompt, policy.locked) == (f"{prompt}Be brief.", ("solver",))
    assert Economy.open(run).serving.locked == (() if source else ("solver",))
    assert eom("edit", run / source, "solver", "--unlock", "--json").json["locked"] == []
    assert "Did you mean 'solver'" in eom("edit", run / source, "slover", "--lock").error


@pytest.mark.parametrize("source", ["", "policy.json"])
def test_labelled_rows_become_examples(eom, config, server, source):
    run = Path(eom("train", config, *server.options, "--actions", 4, "--limit", 1, "--json").json["run"])
    Path("rows.csv").write_text('Text;Result\r\n"Twice 2; please";4\r\n')
    Path("rows.jsonl").write_text('{"request": "Twice 3", "answer": {"value": 6}}\n')
    Path("long.csv").write_text(f"request,answer\nHi,2\n{'word ' * 400},4\n")
    edit = ("edit", run / source, "solver", "--examples")
    assert "no column 'request'" in eom(*edit, "rows.csv").error
    assert "long.csv, row 3: the example has 2,0" in eom(*edit, "long.csv").error
    assert "--examples" in eom(*edit[:-1], "--columns", "text", "result").error
    assert eom(*edit, "rows.csv", "--columns", "text", "result").status == eom(*edit, "rows.jsonl").status == 0
    examples = Policy.load(run / "policy.json").agents[0].examples
    assert [(one.request, one.answer) for one in examples] == [("Twice 2; please", "4"), ("Twice 3", '{"value": 6}')]


def test_a_command_finds_the_folder_that_the_first_release_gave_it(config):
    commands = (parse(["train", str(config), *options]) for options in ((), ("--dollars", "1")))
    plain, limited = (_fingerprint(find_target(str(config)), command, None) for command in commands)
    assert plain == "50305072" != limited
