import asyncio
import json

import pytest
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore

from eom_tools.web import Documents, keyword_search_tool, parse_page_tool, retrieval_tool
from tests.servers.base import Response
from tests.servers.openai import OpenAIServer


@pytest.fixture
def echo():
    with OpenAIServer(lambda request: request["messages"][-1]["content"]) as server:
        yield server


@pytest.fixture
def retrieve(echo, documents):
    documents.add("a", "0123456789")
    documents.add("b", r"{{a}} \1 {x}")
    tool = retrieval_tool(echo.chat_model(), documents=documents, max_characters=40)

    def retrieve(prompt, *ranges):
        ranges = [dict(zip(("key", "start", "end"), part, strict=True)) for part in ranges]
        return tool.invoke({"prompt": prompt, "input_character_ranges": ranges})

    return retrieve


def test_documents_and_ranges_fill_one_call(retrieve, echo):
    assert retrieve("{q} {{ a }} {{b}}", ("a", 1, 3), ("a", 8, 99)) == "{q} 12\n…\n89 {{a}} \\1 {x}"
    assert len(echo.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["No key"], "Put a {{key}}"),
        (["{{c}}"], "['a', 'b']"),
        (["{{a}}", ("a", 10, 20)], "runs 0 to 10"),
        (["{{a}}", ("a", -1, 2)], "start"),
        (["{{a}}", ("b", 0, 2)], "does not use"),
        (["{{a}}" * 5], "over the limit"),
    ],
)
def test_mistakes_go_back_as_text_and_cost_no_call(retrieve, echo, arguments, message):
    assert message in retrieve(*arguments)
    assert not echo.requests


def test_keyword_search_gives_ranges_into_the_document(documents):
    search = keyword_search_tool(documents=documents)
    assert "No documents" in search.invoke({"search_query": "sales"})
    documents.add("report", "Filler text.\n\n" * 300 + "Goodwill | 1,452.4\n\n" + "More filler.\n\n" * 300)
    documents.add("other", "Goodwill is not amortised.")
    [hit] = json.loads(search.invoke({"search_query": "1452.4"}))["results"]
    assert "Goodwill | 1,452.4" in hit["text"] == documents.read("report")[hit["start"] : hit["end"]]
    limited = json.loads(search.invoke({"search_query": "goodwill", "keys": ["other"]}))
    assert [hit["key"] for hit in limited["results"]] == ["other"]
    for query in ("zebra", "?"):
        assert json.loads(search.invoke({"search_query": query})) == {"results": []}


def test_keyword_search_finds_tatqa_contexts(finance, documents):
    contexts = json.loads((finance / "tatqa" / "tatqa_dataset_dev.json").read_bytes())[:30]
    for context in contexts:
        lines = [" | ".join(row) for row in context["table"]["table"]]
        paragraphs = [paragraph["text"] for paragraph in context["paragraphs"]]
        documents.add(context["table"]["uid"], "\n\n".join(["\n".join(lines), *paragraphs]))
    search = keyword_search_tool(documents=documents)
    found = [c["table"]["uid"] in search.invoke({"search_query": c["questions"][0]["question"]}) for c in contexts]
    assert sum(found) > len(found) * 2 / 3


def test_nothing_is_overwritten_and_replay_changes_nothing(documents):
    keys = [documents.add("page", text) for text in ("first", "second", "first", "second")]
    assert keys[:2] == keys[2:]
    assert documents.texts() == {"page": "first", keys[1]: "second"}


def test_clearing_one_thread_leaves_the_others():
    store = InMemoryStore()
    one, other = Documents(store, "run.1"), Documents(store, "run.10")
    for number in range(250):
        one.add(str(number), "text")
    other.add("kept", "text")
    assert len(one.texts()) == 250
    one.clear()
    assert (one.texts(), other.texts()) == ({}, {"kept": "text"})


def researcher(request):
    """Stores the page that the user names, reads it back, and answers with what it read."""
    messages = request["messages"]
    if len(messages) == 1 and "tools" in request:
        return {"tool_calls": [{"name": "parse_html_page", "args": {"url": messages[0]["content"], "key": "p"}}]}
    if len(messages) == 3:
        return {"tool_calls": [{"name": "retrieve_information", "args": {"prompt": "{{p}}"}}]}
    return messages[-1]["content"]


def test_concurrent_threads_share_tools_but_not_documents(site):
    site.pages = {f"/{n}": Response(f"<p>Page {n}</p>".encode(), content_type="text/html") for n in range(8)}
    inputs = [{"messages": [f"{site.origin}/{n}"]} for n in range(8)]
    configs = [{"configurable": {"thread_id": str(n)}} for n in range(8)]
    with OpenAIServer(researcher) as server:
        tools = [parse_page_tool(allow=[site.host]), retrieval_tool(server.chat_model())]
        agent = create_agent(server.chat_model(), tools, store=InMemoryStore())
        outputs = agent.batch(inputs[:4], configs[:4]) + asyncio.run(agent.abatch(inputs[4:], configs[4:]))
        assert [output["messages"][-1].text for output in outputs] == [f"Page {n}" for n in range(8)]
        with pytest.raises(ValueError, match="thread_id"):
            agent.invoke(inputs[0])
        with pytest.raises(ValueError, match="compiled with a store"):
            create_agent(server.chat_model(), tools).invoke(inputs[0], configs[0])


def test_alone_a_tool_asks_for_its_documents():
    with pytest.raises(ValueError, match="documents=Documents"):
        keyword_search_tool().invoke({"search_query": "sales"})
