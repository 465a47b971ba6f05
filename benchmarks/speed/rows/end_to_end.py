"""Model calls and wall time of a task that takes three one-call workers."""

from collections.abc import Iterator

from benchmarks.speed.distilling import Team, embeddings_for
from benchmarks.speed.provider import Provider
from benchmarks.speed.table import Line, listed
from benchmarks.speed.wirings import PEERS, SWARM, Served, market, serve
from benchmarks.speed.worlds import BRIEFS
from langgraph_eom import EconomyRouter

LATENCY = 0.2
TASKS_A_PEER_TASK = 8


def measure(quick: bool) -> Iterator[Line]:
    training, rounds = (40, 1) if quick else (300, 3)
    tasks = BRIEFS.tasks(training + rounds * TASKS_A_PEER_TASK, seed=0)
    trainset, held_out, embeddings = tasks[:training], tasks[training:], embeddings_for(quick)
    with Provider(BRIEFS, tasks) as provider:
        model = provider.chat_model()
        policy = Team(BRIEFS, model, embeddings).train(trainset, seed=0)
        apps = {name: build(BRIEFS, model) for name, build in PEERS.items()}
        apps["ours"] = market(BRIEFS, model, EconomyRouter(policy, model=model, embeddings=embeddings))
        for app in apps.values():
            serve(app, trainset[:1], provider)
        provider.latency = 0.0 if quick else LATENCY
        served = dict.fromkeys(apps, Served())
        # A peer makes the same calls on every task. Ours vary, so it gets more tasks.
        for turn in range(rounds):
            batch = held_out[turn::rounds]
            for name, app in apps.items():
                served[name] += serve(app, batch if name == "ours" else batch[:1], provider)
    calls = {name: (total.routing + total.acting) / total.tasks for name, total in served.items()}
    seconds = {name: total.seconds / total.tasks for name, total in served.items()}
    right = all(total.completed == total.tasks for total in served.values())
    yield _line("Model calls a task", calls, 2.0, "fewer", right, calls)
    yield _line(f"Seconds a task at {LATENCY * 1000:.0f} ms a call", seconds, 1.8, "faster", right, {})


def _line(
    what: str, figures: dict[str, float], target: float, better: str, right: bool, counts: dict[str, float]
) -> Line:
    ratio = min(figures[name] for name in PEERS if name != SWARM) / figures["ours"]
    return Line(
        f"{what}, frozen, three workers",
        f"≥ {target}x {better} than the best supervisor",
        f"{figures['ours']:.2f} ({ratio:.2f}x)" + ("" if right else ", with a task misrouted"),
        listed({name: f"{figures[name]:.2f}" for name in PEERS}),
        right and ratio >= target,
        counts,
    )
