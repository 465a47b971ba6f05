"""From thumbs up and down to a better router. It needs no model and no key: `python examples/feedback.py`.

The users and the embeddings are stand-ins, so this shows the loop, and says nothing about answer quality.
"""

import json
import zlib
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.embeddings import Embeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langgraph_eom import Economy, EconomyRouter, Role, RunStore, evaluate

ROLES = [
    Role("billing", when="A question about an invoice.", final=True),
    Role("shipping", when="A question about a parcel.", final=True),
    Role("accounts", when="A question about a password.", final=True),
]
TOPICS = {
    "billing": ["double charge", "late refund", "wrong invoice"],
    "shipping": ["missing delivery", "rude courier", "lost parcel"],
    "accounts": ["failed login", "locked profile", "forgotten password"],
}


class Words(Embeddings):
    """Texts are alike if they share words. Use a real embedding model here."""

    def embed_query(self, text):
        places = [zlib.crc32(word.strip(".?,").encode()) % 256 for word in text.lower().split()]
        return [float(places.count(place)) for place in range(256)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def requests(*phrasings):
    return [
        {"inputs": {"messages": phrasing.format(topic)}, "outputs": {"team": team}}
        for phrasing, team in product(phrasings, TOPICS)
        for topic in TOPICS[team]
    ]


def thumb(request, output):
    return float(output["messages"][-1].text == request["outputs"]["team"])


def graph_around(router):
    graph = StateGraph(MessagesState)
    graph.add_edge(START, router.add_to(graph))
    for role in ROLES:
        graph.add_node(role.name, lambda state, team=role.name: {"messages": [("ai", team)]})
        graph.add_edge(role.name, "router")
    return graph


def build(policy):
    return graph_around(EconomyRouter(policy, embeddings=Words()))


def main(run_dir):
    held_out = requests("{} again", "please fix {}", "why {}?")

    # The server explores on all its traffic here. In production, choose a small share.
    founded = Economy(ROLES, embeddings=Words(), run_dir=run_dir)
    router = EconomyRouter(founded.policy(trial_share=1.0), embeddings=Words())
    app = graph_around(router).compile(checkpointer=InMemorySaver())
    rated = []
    for number, request in enumerate(requests("{} today", "help, {}", "another {}", "{}") * 5):
        thread = {"configurable": {"thread_id": str(number)}}
        output = app.invoke(request["inputs"], thread)
        rated.append((json.dumps(router.episode(app.get_state(thread))), thumb(request, output)))

    # Any number of web workers can queue thumbs, and a thumb sent twice counts once.
    with RunStore(run_dir) as store:
        new = store.add_feedback((json.loads(record), reward) for record, reward in rated * 2)
    print(f"{2 * len(rated)} thumbs sent, {new} counted")

    # Days later, in another process:
    economy = Economy.open(run_dir, roles=ROLES, embeddings=Words())
    economy.settle()
    promotion = economy.promote(build, held_out, thumb)
    print(promotion)

    router.swap(promotion.policy)
    promoted = evaluate(app, held_out, thumb).mean
    router.swap(economy.rollback())
    rolled_back = evaluate(app, held_out, thumb).mean
    print(f"The server routes {promoted:.0%} of new requests well, and {rolled_back:.0%} once rolled back.")
    return promotion.comparison.before.mean, promoted, rolled_back


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
