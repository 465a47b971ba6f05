"""What training text may become: masked, listed where it is quoted, and never the ground of its own trial."""

from dataclasses import replace
from random import Random

import pytest

from langgraph_eom import Budget, Economy, Reward, Role, absorb, current_agent
from langgraph_eom.common.text import clip
from langgraph_eom.market.episodes import Outcome
from langgraph_eom.policy.masking import masked
from langgraph_eom.training.quotes import note_quotes
from tests.fakes import FakeChat, wire
from tests.market.support import episode_of, give_birth, population_of
from tests.training.test_mutators import PARENT, bred, case


@pytest.mark.parametrize(
    ("kind", "details"),
    [
        ("email", ["ann.lee+x@example.co.uk", "josé@exämple.de", "o'neil@example.com"]),
        ("credit card", ["4111 1111 1111 1111", "4111-1111-1111-1111"]),
        ("ip", ["192.0.2.7", "2001:db8::7"]),
        ("mac address", ["00:1A:2B:3C:4D:5E"]),
        ("url", ["https://example.com/reset?token=abc", "www.example.com", "example.com/u/ann"]),
        ("iban", ["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000"]),
        ("phone", ["+44 20 7946 0958", "+1 (415) 555-0132", "(415) 555-0132", "415.555.0132", "1-800-555-0199"]),
        ("phone", ["020 7946 0958", "07700 900123", "01 23 45 67 89", "+4915112345678"]),
        ("number", ["078-05-1120", "4155550132", "3782 822463 10005", "1234-5678-9012-3456"]),
        ("number", ["4111 1111 1111 1112", "4111.1111.1111.1111"]),
        ("phone", ["415\u2011555\u20110132", "+44\u00a020\u00a07946\u00a00958"]),
        ("email", ["ann\uff20example.com"]),
    ],
)
def test_personal_details_are_masked(kind, details):
    for detail in details:
        assert masked(f"It is {detail}. Thanks ({detail})") == f"It is [{kind}]. Thanks ([{kind}])"


@pytest.mark.parametrize(
    "text",
    [
        "3.5/7 of 1,250,000,000 is 0.1234567890123, or 1234567890.5",
        "From 2024-01-15 10:30:00 to 01.02.2025, order 12345 cost $19.99",
        "Sales in 2019 2018 2017 2016 were 10 20 30 40 50, in the range 500-1000",
        "See config.py and/or @ann at 5",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_details_are_found_beside_any_script_and_where_text_was_cut():
    assert masked("电话13812345678谢谢") == "电话[number]谢谢"
    assert masked("卡号4111 1111 1111 1111地址192.0.2.7") == "卡号[credit card]地址[ip]"
    assert masked(repr("Card:\n4111 1111 1111 1111\t415-555-0132")) == r"'Card:\n[credit card]\t[phone]'"
    assert masked("7,415-555-0132,3") == "7,[phone],3"
    assert "ann" not in masked(clip("Write to ann.lee@example.com " + "x " * 50, 47))


def test_no_mutator_sees_a_personal_detail():
    texts = {name: f"{name} ann@example.com" for name in ("task", "saw", "output", "feedback", "transcript")}
    shown, writer, given = case(**texts, earlier_turns=("ann@example.com",)), FakeChat("<prompt>New.</prompt>"), []
    bred(writer, shown)
    bred(lambda parent, cases: given.extend(cases), shown)
    child = bred(None, shown)
    for text in (writer.requests[0][1].text, repr(given), child.prompt, child.when):
        assert "task [email]" in text
        assert "ann@" not in text


@pytest.mark.parametrize(
    ("request_", "written", "kept"),
    [
        (
            "Refund order 7 for Ann Lee at 3 Elm Road",
            "Be brief: REFUND order 7,\nfor Ann Lee at 3 Elm Road.",
            "Be brief:.",
        ),
        ("Refund order 7 for Ann Lee at 3 Elm Road", 'Say "for Ann Lee at 3 Elm Road" no more', 'Say "" no more'),
        ("Call Ann Lee", "Be kind. Call Ann Lee now.", "Be kind. now."),
        ("请把订单退款给住在榆树路的李安", "要简短。退款给住在榆树路的李安", "要简短。"),
        ("Refund order 7 for Ann Lee", "Refund an order only once.", "Refund an order only once."),
        ("refund", "Never refund twice.", "Never refund twice."),
        ("A sum is needed", "A sum is needed, so add.", "A sum is needed, so add."),
    ],
)
def test_a_written_rewrite_loses_what_it_copies_from_a_request(request_, written, kept):
    writer = FakeChat(f"<prompt>{written}</prompt><when>{written}</when>")
    asked = case(task="", transcript=f"system: Help.\nuser: {request_}\nassistant: Be brief, be kind.")
    for shown in (case(task=request_), case(task="yes", earlier_turns=(request_,)), asked):
        child = bred(writer, shown)
        assert (child.prompt, child.when) == (kept, kept)


def test_a_child_quotes_the_rows_that_it_absorbs_and_those_that_it_keeps():
    preamble, parent, quotes = "Answer the following question as well as you can: ", PARENT, {}
    cases = [case(row, task=f"{preamble}what is {row}?") for row in range(5)]
    for row in range(5):
        child = bred(None, *cases[row:], parent=parent, template=PARENT.prompt, quotes=quotes)
        parent, quotes = parent.revised(prompt=child.prompt, when=child.when), child.quotes
    assert sorted(quotes) == [2, 3, 4]


def test_a_row_is_quoted_by_its_own_output_but_not_by_feedback_that_all_rows_got():
    cases = [case(row, output=f"Parcel {row} went astray", feedback="Always say sorry first") for row in range(3)]
    written = "Always say sorry first. Parcel 1 went astray."
    assert list(bred(lambda parent, _: parent.revised(prompt=written), *cases).quotes) == [1]


@pytest.mark.parametrize(
    ("turns", "earlier", "found"),
    [
        (["Yes please"], "Other", True),
        (["Where is parcel 7?", "Yes please"], "Other", False),
        (["Yes please"], "Yes please", False),
    ],
)
def test_a_request_that_many_rows_share_does_not_bar_them_all(turns, earlier, found):
    population, episode = population_of(), episode_of(*["a#0"] * len(turns))
    population.accounts["a#0"].failures = [case(task=earlier)]
    child = give_birth(population, prompt="Input: Yes please").agent
    steps = tuple(replace(step, task=turn) for step, turn in zip(episode.steps, turns, strict=True))
    note_quotes(population, Outcome(replace(episode, steps=steps), 1.0), 5)
    assert population.quoted_rows([child]) == ({child.name: (5,)} if found else {})


ROWS = [{"inputs": {"task": f"ticket {row % 10} from ann@example.com", "log": []}} for row in range(20)]


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_remembering_a_row_wins_nothing_however_noisy_the_rewards(repeatable, seed):
    """A prompt helps only on the rows that it quotes, and each row is there twice."""
    luck, counted = Random(seed), []

    def worker(state):
        return {"log": ["recalled" if masked(state["task"]) in current_agent().prompt else "guessed"]}

    def reward(example, output):
        return Reward(luck.random() / 2 + (output["log"] == ["recalled"]))

    def progress():
        trials = {a.agent: a.trial for a in economy._population.novices}
        return {agent: t.plays for agent, t in trials.items()}

    def watch(outcome, events):
        before, now = counted[-1] if counted else {}, progress()
        tried = [agent for agent, count in now.items() if count > before.get(agent, count)]
        assert not [agent for agent in tried if masked(outcome.episode.task) in agent.prompt]
        counted.append(now)

    role = Role("a", prompt="Help.", final=True, repeatable=repeatable)
    source = [role]
    for _ in range(2):  # The second run knows only the policy.
        economy = Economy(source, mutator=absorb, seed=seed)
        app = wire(economy, {"a": worker})[1].compile()
        result = economy.train(app, ROWS, reward, budget=Budget(actions=120), concurrency=1, on_settled=watch)
        quoting = absorb(result.trained.agents[0], [case(task=masked(ROWS[0]["inputs"]["task"]))])
        source = replace(result.trained, agents=(replace(quoting, parent="a#0"),))
    assert max(count for step in counted for count in step.values()) > 3
