import asyncio
import threading

import openai
import pytest

from tests.servers.openai import Fault, OpenAIServer


def echo(request):
    return request["messages"][-1]["content"]


def test_replies_count_usage_and_keep_requests():
    with OpenAIServer(echo) as server:
        message = server.chat_model().invoke("twelve chars")
    assert message.text == "twelve chars"
    assert message.usage_metadata["total_tokens"] == server.usage["total_tokens"] == 6
    assert [request["model"] for request in server.requests] == ["stand-in"]


@pytest.mark.parametrize("streaming", [False, True])
def test_tool_calls_and_finish_reason(streaming):
    calls = [{"name": "add", "args": {"a": 1}}, {"name": "add", "args": {"a": 2}}]
    reply = {"content": "Two sums.", "tool_calls": calls, "finish_reason": "length"}
    with OpenAIServer(lambda request: reply) as server:
        message = server.chat_model(streaming=streaming, stream_usage=True).invoke("Go")
    assert message.text == "Two sums."
    assert [call["args"] for call in message.tool_calls] == [{"a": 1}, {"a": 2}]
    assert message.response_metadata["finish_reason"] == "length"
    assert message.usage_metadata["total_tokens"] == server.usage["total_tokens"]


def test_serves_many_requests_at_once():
    everyone = threading.Barrier(80, timeout=30)

    def reply(request):
        everyone.wait()
        return echo(request)

    async def ask(model):
        return await asyncio.gather(*(model.ainvoke(str(i)) for i in range(80)))

    with OpenAIServer(reply) as server:
        assert [m.text for m in asyncio.run(ask(server.chat_model()))] == [str(i) for i in range(80)]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (400, openai.BadRequestError),
        (401, openai.AuthenticationError),
        (500, openai.InternalServerError),
        ("hang", openai.APITimeoutError),
        ("cut", openai.APIConnectionError),
    ],
)
def test_faults(fault, error):
    with OpenAIServer(echo, fault=lambda request: fault) as server, pytest.raises(error):
        server.chat_model(timeout=0.1 if fault == "hang" else 30).invoke("Hello")


def test_a_rate_limit_passes():
    faults = [None, Fault(429, retry_after=0.01)]
    with OpenAIServer(echo, fault=lambda request: faults.pop()) as server:
        assert server.chat_model(max_retries=1).invoke("Hello").text == "Hello"
    assert len(server.requests) == 2


def test_a_broken_reply_function_fails_the_test():
    server = OpenAIServer(lambda request: request["absent"])
    with pytest.raises(KeyError), server, pytest.raises(openai.InternalServerError):
        server.chat_model().invoke("Hello")


def test_embeddings_follow_words():
    with OpenAIServer(echo) as server:
        first, same, other = server.embeddings().embed_documents(["net income", "Income net", "weather"])
    assert first == same != other
