from types import SimpleNamespace

from langgraph_eom.report.trends import learning_curve


def test_a_few_successes_in_a_row_are_not_drawn_as_certain():
    curve = learning_curve([SimpleNamespace(number=number, score=float(number > 30)) for number in range(60)])
    assert curve["mean"][-1] == curve["high"][-1] == 1
    assert 0.5 < curve["low"][-1] < 0.9
