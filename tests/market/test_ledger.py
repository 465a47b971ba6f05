import json
from random import Random

import pytest

from langgraph_eom.market import ledger


@pytest.mark.parametrize("seed", range(20))
def test_repeats_and_echoes_change_nothing_and_money_is_conserved(seed):
    rng = Random(seed)
    book = ledger.apply({}, ledger.opening("episode", "policy"))
    written, pages, steps, rewards = [], [], [], 0.0
    for _ in range(rng.randint(1, 60)):
        agent = rng.choice("abcd")
        steps.append({"agent": agent, "role": agent, "bid": rng.random(), "paid_to": ledger.payee(book)})
        entry = ledger.transfer(book, steps[-1], 1.0, {})
        pages += filter(None, [ledger.full_page(book, entry)])
        written.append(entry)
        book = ledger.apply(book, entry)
        if rng.random() < 0.3:
            written.append(ledger.step_reward(book, value := rng.gauss(0, 1)))
            book, rewards = ledger.apply(book, written[-1]), rewards + value
        before = json.dumps(book)
        for noise in [*rng.choices(written, k=3), book, written[-1] | {"episode": "another"}]:
            assert ledger.apply(book, noise) == book
        assert json.dumps(book) == before
    assert sum(book["balances"].values()) == pytest.approx(rewards - steps[0]["bid"])
    assert book["wealth"] == pytest.approx({agent: 1 + gain for agent, gain in book["balances"].items()})
    assert [step["bid"] for step in ledger.all_steps(book, pages)] == [step["bid"] for step in steps]
    assert len(book["steps"]) <= ledger.PAGE_STEPS
