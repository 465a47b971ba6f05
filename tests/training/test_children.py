"""The kinds of child that the library makes, and how the market chooses among them."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from langgraph_eom import Rules, Solved
from langgraph_eom.market.agents import KindRecord
from langgraph_eom.market.kinds import Choice, ranked
from langgraph_eom.training.notes import Parts
from langgraph_eom.training.solved import named_answer
from tests.fakes import FakeChat
from tests.training.test_mutators import PARENT, bred, case, events_of

EVERY_KIND = Rules().kinds
SOLVED = tuple(Solved(f"Parcel {n} for ann@example.com is late", answer="abc"[n % 3], row=n) for n in range(12))


def made(kind, writer, *cases, prompt=PARENT.prompt, template=PARENT.prompt, **choice):
    parent = replace(PARENT, prompt=prompt)
    return bred(writer, *cases, parent=parent, template=template, choice=Choice((kind,), **choice))


def test_spending_follows_wins_for_their_cost():
    def spent(chances, costs):
        rng, records = Random(0), {kind: KindRecord() for kind in chances}
        for _ in range(400):
            kind = ranked(list(chances), records, (), rng)[0]
            records[kind].wins += rng.random() < chances[kind]
            records[kind].cost += costs[kind]
        return {kind: record.cost for kind, record in records.items()}

    by_wins = spent({"rewrite": 0.05, "lessons": 0.4}, {"rewrite": 10, "lessons": 10})
    by_cost = spent({"rewrite": 0.3, "lessons": 0.3}, {"rewrite": 10, "lessons": 50})
    assert by_wins["lessons"] > 5 * by_wins["rewrite"] > 0
    assert by_cost["rewrite"] > 2 * by_cost["lessons"] > 0


def test_a_kind_with_nothing_to_offer_gives_way_to_the_next():
    writer = FakeChat("<prompt>New.</prompt>")
    assert bred(writer, case(), choice=Choice(EVERY_KIND)).made == "rewrite"
    assert bred(writer, case(), choice=Choice(EVERY_KIND, solved=SOLVED)).made == "nearest"
    assert bred(None, case(), choice=Choice(EVERY_KIND)).made == "absorb"
    assert bred(writer, case(example=None), choice=Choice(EVERY_KIND, solved=SOLVED)).made == "rewrite"


def test_a_role_rests_while_new_rows_yield_examples():
    def after(earned, episodes, parent=PARENT):
        choice = Choice(EVERY_KIND, solved=SOLVED[:earned], episodes=episodes, rows=100)
        child = bred(None, case(), parent=parent, choice=choice)
        return child.made, len(child.examples), child.rest

    assert [after(2, 2), after(12, 12), after(2, 50)] == [("nearest", 0, 8), ("nearest", 12, 12), ("absorb", 0, 0)]
    seated = replace(PARENT, examples=SOLVED)
    assert [after(12, 99, seated), after(12, 100, seated)] == [("nearest", 0, 12), ("absorb", 0, 0)]


@pytest.mark.parametrize(
    ("rules", "kinds"),
    [(Rules(), {"rewrite", "lessons"}), (Rules(kinds=["lessons"]), {"lessons"}), (Rules.paper(), {"rewrite"})],
)
def test_the_rules_say_which_kinds_are_born(rules, kinds):
    numbers = iter(range(100))
    events = events_of(FakeChat(lambda _: f"<prompt>{next(numbers) + 1}</prompt>"), rules=rules)
    assert Counter(event.agent.kind for event in events if event.kind == "born").keys() == kinds


def test_a_writer_sees_each_failure_beside_the_success_most_like_it():
    writer = FakeChat("<prompt>New.</prompt>")
    others = (case(1, task="Book a table"), case(2, task="Card refund for ann@example.com"))
    made("rewrite", writer, case(task="Refund my card", success=False, feedback="It is billing."), others=others)
    asked = writer.requests[0][1].text
    assert asked.index("Refund my card") < asked.index("It is billing.") < asked.index("Card refund for [email]")
    assert "Book a table" not in asked


def test_lessons_are_edited_and_all_else_stays():
    prompt = Parts(PARENT.prompt, ("Old one.", "Old two."), ("Example:\nInput: 1\nOutput: 2",)).text
    reply = "Sure:\n1. **ADD:** Carry the one.\nREMOVE: 1\nADD: Never say what is nine hundred plus twelve."
    child = made("lessons", FakeChat(reply), case(task="What is nine hundred plus twelve?"), prompt=prompt)
    assert child.prompt == prompt.replace("- Old one.\n- Old two.", "- Old two.\n- Carry the one.")


def test_a_small_models_ways_are_understood():
    bare = FakeChat("Here they are.\nWhen it is late, say so.\n- If in doubt, ask.")
    assert (
        made("lessons", bare, case()).prompt == "Be brief.\n\nLessons:\n- When it is late, say so.\n- If in doubt, ask."
    )
    assert made("rewrite", FakeChat("<prompt>Request: Add\nIts output: 1</prompt>"), case()).flaw == "copied a case"


@pytest.mark.parametrize(
    ("new", "flaw"),
    [
        ("Book a hotel in London", "copied a case"),
        ("ReserveRoom", "copied a case"),
        ("Call the method for a hotel.", None),
        ("Never guess a hotel's dates.", None),
        ("Use capitals.", None),
    ],
)
def test_a_rewrite_that_answers_a_case_is_refused(new, flaw):
    failed = replace(case(), task="Is there a hotel near London?", feedback="Use capitals. Expected ReserveRoom.")
    job = "Call the one method that the latest exchange needs."
    assert made("rewrite", FakeChat(f"<prompt>{new}</prompt>"), failed, prompt=job).flaw == flaw


def test_a_rewrite_for_another_job_is_refused():
    job = "A colleague will answer the question. Reply with its calculation: difference, percent change or average."
    trip = "Plan a trip to Japan for a group of people, considering factors like budget, travel and cultural sights."
    rewrites = (made("rewrite", FakeChat(f"<prompt>{new}</prompt>"), case(), prompt=job) for new in (trip, job + trip))
    assert [rewrite.flaw for rewrite in rewrites] == ["off topic", None]


def test_lessons_keep_to_the_size_limit_and_to_the_template():
    template = "Greet {who}.\n\nLessons:\n- The user's own."
    prompt = Parts(template, ("x" * 40,)).text
    child = made("lessons", FakeChat('ADD: Say {"a": 1}'), case(), prompt=prompt, template=template, most_chars=90)
    assert (child.flaw, child.prompt) == (None, template + '\n\nLessons:\n- Say {{"a": 1}}')


def test_a_merge_has_what_both_learned_and_asks_a_writer_only_to_join_two_rewrites():
    writer, note = FakeChat("<prompt>Joined.</prompt>"), "Example:\nInput: Add 7 and 8\nOutput: 15"
    mate = replace(PARENT, prompt=Parts("Theirs.", ("B.",), (note,)).text, examples=SOLVED)
    terms = {"mate": mate, "quotes": {7: " add 7 and 8 "}}
    child = made("merge", writer, prompt=Parts(PARENT.prompt, ("A.",)).text, **terms)
    assert (child.prompt, child.examples) == (Parts("Theirs.", ("B.", "A."), (note,)).text, SOLVED)
    assert (writer.requests, list(child.quotes)) == ([], [7])
    assert made("merge", writer, prompt="Ours.", **terms).prompt.startswith("Joined.\n\nLessons:\n- B.")


def test_examples_chosen_once_cover_the_answers_and_are_masked_listed_and_bounded():
    child = made("examples", None, solved=SOLVED, most_chars=220)
    assert sorted(note[-1] for note in Parts.of(child.prompt, PARENT.prompt).notes) == ["a", "b", "c"]
    assert (len(child.prompt) <= 220, len(child.quotes)) == (True, 3)
    assert all(f"Parcel {row} for [email] is late" in child.prompt for row in child.quotes)


def test_a_shorter_child_is_shorter():
    long, notes = "Be brief, and also be very brief.", tuple(f"Example:\nInput: {n}" for n in range(4))
    assert made("shorter", FakeChat("<prompt>Be terse.</prompt>"), prompt=long).prompt == "Be terse."
    assert made("shorter", FakeChat(f"<prompt>{long}!</prompt>"), prompt=long).flaw == "no shorter"
    assert made("shorter", None, prompt=Parts(PARENT.prompt, notes=notes).text).prompt.count("Example") == 2
    taught = made("shorter", FakeChat("<prompt>Hush.</prompt>"), prompt=Parts(PARENT.prompt, ("A.", "B.")).text)
    assert (taught.prompt.startswith(PARENT.prompt), taught.prompt.count("\n- ")) == (True, 1)
    written = [made("shorter", FakeChat("<prompt>Hush.</prompt>"), priced=priced).prompt for priced in (False, True)]
    assert written == [PARENT.prompt, "Hush."]


@pytest.mark.parametrize(
    ("feedback", "output", "answer"),
    [
        ("Wrong. The right answer is top_up_failed.", "verify_top_up", "top_up_failed"),
        ("Expected 3.5, got 4", "4", "3.5"),
        ("expected: 'New York, NY' but got 'Boston'", "Boston", "New York, NY"),
        ("The correct label was billing; you said sales", "sales", "billing"),
        ("It should have been `no`.", "yes", "no"),
        ("Expected no.", "yes", "no"),
        ("Your answer is B. Correct answer: A", "B", "A"),
        ('Expected {"a": 1}', '{"a": 2}', '{"a": 1}'),
        ("The answer is wrong.", "4", ""),
        ("Expected a number.", "four", ""),
        ("It should be more polite.", "No.", ""),
        ("The right answer is 18.", "She has 9 and buys 8, so it is 17", ""),
        ("Expected billing", '{"desk": "sales"}', ""),
        ("The right answer is 35-31.", "(35 + 31) / 2", "35-31"),
    ],
)
def test_feedback_gives_the_answer_that_it_names_where_that_could_be_the_whole_reply(feedback, output, answer):
    assert named_answer(feedback, output) == answer
