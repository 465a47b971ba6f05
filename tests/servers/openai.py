"""A loopback OpenAI-compatible server: chat completions and embeddings."""

import json
import re
import zlib
from dataclasses import dataclass, replace
from itertools import count

from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from tests.servers.base import LoopbackServer, Response

DIMENSIONS = 64


@dataclass(frozen=True)
class Fault:
    """An error status (with `retry_after` in seconds), a hang, or a body or stream cut halfway."""

    status: int | None = None
    retry_after: float | None = None
    hang: bool = False
    cut: bool = False


class OpenAIServer(LoopbackServer):
    """Answers each chat request with `reply(request_json)`, after `latency` seconds.

    A reply is text, or a dict with any of `content`, `tool_calls` and `finish_reason`. A tool call is
    `{"name": ..., "args": {...}}`; `args` given as a string is sent as it is, valid JSON or not.
    `fault(request_json)` returns None, a `Fault`, or for short a status, "hang" or "cut".
    Both are called from many threads at once. A token is four characters.

        with OpenAIServer(lambda request: "yes") as server:
            server.chat_model().invoke("Ready?")
    """

    def __init__(self, reply, latency=0.0, fault=None):
        super().__init__(self._respond, latency)
        self.reply = reply
        self.fault = fault
        self.requests: list[dict] = []
        self.usages: list[dict] = []
        self._ids = count()

    @property
    def url(self):
        return f"{self.origin}/v1"

    @property
    def usage(self):
        """Token totals over every chat reply so far."""
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        return {name: sum(usage[name] for usage in self.usages) for name in names}

    def chat_model(self, **kwargs):
        return ChatOpenAI(**self._client_options() | kwargs)

    def embeddings(self, **kwargs):
        """Hashed bags of words: texts that share words lie close together."""
        return OpenAIEmbeddings(**self._client_options() | {"check_embedding_ctx_length": False} | kwargs)

    def _client_options(self):
        return {"model": "stand-in", "base_url": self.url, "api_key": "loopback-key", "max_retries": 0}

    def _respond(self, request):
        route = {"/v1/chat/completions": self._chat, "/v1/embeddings": _embeddings}.get(request.path)
        if route is None:
            return _error(Fault(404))
        body = request.json()
        self.requests.append(body)
        fault = _as_fault(self.fault(body) if self.fault else None)
        if fault.hang:
            return None
        return _error(fault) if fault.status else replace(route(body), cut=fault.cut)

    def _chat(self, body):
        reply = self.reply(body)
        reply = {"content": reply} if isinstance(reply, str) else reply
        calls = [self._tool_call(call) for call in reply.get("tool_calls", ())]
        message = {"role": "assistant", "content": reply.get("content")}
        if calls:
            message["tool_calls"] = calls
        finish = reply.get("finish_reason", "tool_calls" if calls else "stop")
        usage = _usage(body, message)
        self.usages.append(usage)
        envelope = {"id": f"chatcmpl-{next(self._ids)}", "created": 0, "model": body["model"]}
        if body.get("stream"):
            wants_usage = (body.get("stream_options") or {}).get("include_usage")
            return _stream(envelope, message, finish, usage if wants_usage else None)
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Response.of(envelope | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def _tool_call(self, call):
        args = call.get("args", {})
        function = {"name": call["name"], "arguments": args if isinstance(args, str) else json.dumps(args)}
        return {"id": call.get("id") or f"call_{next(self._ids)}", "type": "function", "function": function}


def _as_fault(fault):
    if fault in ("hang", "cut"):
        return Fault(**{fault: True})
    return fault if isinstance(fault, Fault) else Fault(status=fault)


def _error(fault):
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    error = {"message": f"Injected status {fault.status}.", "type": "loopback_error", "code": None}
    return Response.of({"error": error}, fault.status, headers=headers)


def _tokens(*values):
    characters = sum(len(value if isinstance(value, str) else json.dumps(value)) for value in values if value)
    return -(-characters // 4)


def _usage(body, answer):
    def parts(messages):
        return [message.get(part) for message in messages for part in ("content", "tool_calls")]

    prompt, completion = _tokens(body.get("tools"), *parts(body["messages"])), _tokens(*parts([answer]))
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _stream(envelope, message, finish, usage):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"content": word} for word in re.findall(r"\S+\s*|\s+", message["content"] or "")]
    deltas += [{"tool_calls": [call | {"index": i}]} for i, call in enumerate(message.get("tool_calls", ()))]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if usage:
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(envelope | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return Response(body.encode(), content_type="text/event-stream")


def _embeddings(body):
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    data = [{"object": "embedding", "index": i, "embedding": _vector(text)} for i, text in enumerate(texts)]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), _tokens(*texts))
    return Response.of({"object": "list", "model": body["model"], "data": data, "usage": usage})


def _vector(text):
    counts = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()) or [""]:
        counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    norm = sum(value * value for value in counts) ** 0.5
    return [value / norm for value in counts]
