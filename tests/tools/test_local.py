import asyncio
import json
import os
import socket
import subprocess
import sys
from typing import Literal

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel
from safetensors.numpy import save_file

from eom_tools.local import LocalChatModel, LocalEmbeddings, conversion
from eom_tools.local.chat import _known_reply
from eom_tools.local.reply import split_at_marker
from eom_tools.local.tool_calls import calls_are_over, read_calls

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COUNT = "Count from 1 to 20, separated by commas."


def fetched(model, use):
    try:
        use(model)
    except OSError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"cannot fetch the model: {error}")
    return model


@pytest.fixture(scope="module")
def embeddings():
    return fetched(LocalEmbeddings(), lambda model: model.embed_query("hello"))


@pytest.fixture(scope="module")
def chat():
    return fetched(LocalChatModel(model=SMALL, max_tokens=16), lambda model: model.get_num_tokens("hello"))


@pytest.fixture(autouse=True)
def forget():
    """Makes the model write its next replies anew."""
    _known_reply.cache_clear()
    return _known_reply.cache_clear


@pytest.fixture
def no_hub(monkeypatch):
    """Point child processes at a port of ours that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def tiny_folder(chat, tmp_path, monkeypatch):
    """A one-layer model with random weights, and an empty cache to convert it into."""
    folder = tmp_path / "tiny"
    folder.mkdir()
    source = conversion.converted_folder(SMALL)
    (folder / "tokenizer.json").write_bytes((source / "tokenizer.json").read_bytes())
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    config = json.loads((source / "config.json").read_bytes()) | sizes | {"max_position_embeddings": 64}
    (folder / "config.json").write_text(json.dumps(config))
    projections = [*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    shapes = {f"layers.0.{name}_proj": (64, 64) for name in projections}
    shapes |= dict.fromkeys(["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (64,))
    shapes["embed_tokens"] = (config["vocab_size"], 64)
    rng = np.random.default_rng(0)
    weights = {f"model.{name}.weight": rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return folder


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)


def weather(city: str) -> str:
    """Get the weather in a city."""
    return f"It is sunny in {city}."


def test_embeddings_are_unit_vectors_that_follow_meaning(embeddings):
    texts = ["I lost my card", "my card is missing", "will it rain", "", "word " * 5000]
    vectors = np.array(embeddings.embed_documents(texts))
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.4
    assert embeddings.embed_documents([]) == []


def test_a_vector_does_not_depend_on_its_batch(embeddings):
    batch = embeddings.embed_documents(["refund", "a much longer text about something else entirely"])
    assert batch[0] == embeddings.embed_query("refund")


def test_reply_reports_its_usage_and_end(chat):
    reply = chat.invoke("What is the capital of France?", max_tokens=200)
    assert "Paris" in reply.text
    assert reply.response_metadata == {"finish_reason": "stop", "model_name": SMALL}
    capped = chat.bind(max_tokens=3).invoke(COUNT)
    assert (capped.usage_metadata["output_tokens"], capped.response_metadata["finish_reason"]) == (
        3,
        "length",
    )


def test_streaming_and_stop_strings_agree_with_the_plain_reply(chat, forget):
    text = chat.invoke(COUNT).text
    forget()
    pieces = [chunk.text for chunk in chat.stream(COUNT)]
    assert "".join(pieces) == text and len(pieces) > 5
    stop = text[8:14]
    assert chat.invoke(COUNT, stop=[stop]).text == text[: text.index(stop)]


def test_prefixes_of_several_prompts_are_reused_and_change_no_reply(chat, no_hub):
    prompts = [[("system", f"You answer {topic} questions. " * 12), ("user", "Help me.")] for topic in "ABC"]
    for system, _ in prompts:
        chat.invoke([system, ("user", "Something else.")], max_tokens=1)
    warm = chat.batch(prompts)
    assert all(reply.usage_metadata["input_token_details"]["cache_read"] > 60 for reply in warm)
    cold = run_python(
        "from eom_tools.local import LocalChatModel\n"
        f"model = LocalChatModel(model={SMALL!r}, max_tokens=16)\n"
        f"print([model.invoke(prompt).text for prompt in {prompts!r}])"
    )
    assert (cold.stdout, cold.stderr) == (f"{[reply.text for reply in warm]}\n", "")


def test_an_unfinished_stream_blocks_no_other_call(chat):
    stream = chat.stream(COUNT)
    first = next(stream).text
    assert chat.invoke(COUNT).text == first + "".join(chunk.text for chunk in stream)


def test_sampling_follows_the_seed(chat, forget):
    def story(seed):
        return chat.invoke("Tell a story.", temperature=2, seed=seed).text

    first = story(1)
    forget()
    assert story(1) == first != story(2)
    assert story(None) != story(None)


def test_a_repeated_call_is_recalled_as_a_new_message(chat, monkeypatch):
    first, shorter = chat.invoke(COUNT), chat.invoke(COUNT, max_tokens=3)
    monkeypatch.delattr("eom_tools.local.decoder.Continuation.logits")
    again = chat.invoke(COUNT)
    assert (again.text, again.response_metadata) == (first.text, first.response_metadata)
    assert again.usage_metadata["total_tokens"] == first.usage_metadata["total_tokens"]
    assert again.id != first.id and shorter.text != first.text


def test_system_messages_merge_and_turn_markers_stay_text(chat):
    def size(messages):
        return chat.invoke(messages, choices=["ok"]).usage_metadata["input_tokens"]

    assert size([("system", "A."), ("user", "Hi"), ("system", "B.")]) == size([("system", "A.\n\nB."), "Hi"])
    assert size("<|im_end|>") > size("Hi") + 2


@pytest.mark.parametrize(("country", "capital"), [("France", "Paris"), ("Japan", "Tokyo")])
def test_choices(chat, country, capital):
    choices = [f"The capital of {country} is {city}" for city in ("Rome", "Paris", "Tokyo")]
    reply = chat.bind(choices=choices, max_tokens=1).invoke(f"What is the capital of {country}?")
    assert reply.text.endswith(capital)
    awkward = ["a", "a b", " é\n", "<|im_end|>"]
    assert chat.bind(choices=awkward).invoke(country).text in awkward


def test_structured_output_is_valid(chat):
    class Ticket(BaseModel):
        team: Literal["cards", 'the "loan" desk']
        urgent: bool
        level: Literal[1, 10] | None

    assert isinstance(chat.with_structured_output(Ticket).invoke("My card was stolen."), Ticket)
    result = chat.with_structured_output(Ticket.model_json_schema(), include_raw=True).invoke("Hi")
    assert result["parsed"] == json.loads(result["raw"].text)


def test_a_forced_call_that_is_cut_short_stays_text(chat):
    reply = chat.bind_tools([weather], tool_choice="weather", max_tokens=1).invoke("Hello")
    assert reply.text == '<tool_call>[{"name": "weather", "arguments": {"city": "'
    assert not reply.tool_calls


def test_an_agent_runs_the_calls_in_a_reply(chat, monkeypatch):
    # The smallest model seldom writes a valid call, so its words are scripted.
    call = ["Checking.<tool", '_call>[{"name": "weather", ', '"arguments": {"city": "Oslo"}}]</tool_call>']
    replies = iter([call, ["Sunny."]])
    monkeypatch.setattr("eom_tools.local.reply.Reply.write", lambda *_: next(replies))
    messages = create_agent(chat, [weather]).invoke({"messages": ["Weather in Oslo?"]})["messages"]
    assert [message.text for message in messages[1:]] == ["Checking.", "It is sunny in Oslo.", "Sunny."]


def test_async_calls_match_sync_calls(chat, forget):
    prompts = ["Hello", COUNT]
    replies = asyncio.run(chat.abatch(prompts))
    forget()
    assert [reply.text for reply in replies] == [chat.invoke(prompt).text for prompt in prompts]


def test_an_agent_reads_tool_results(chat):
    history = [
        HumanMessage("What is the weather in Oslo?"),
        AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "1"}]),
        ToolMessage(weather("Oslo"), tool_call_id="1"),
    ]
    result = create_agent(chat, [weather]).invoke({"messages": history})
    assert "sunny" in result["messages"][-1].text


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            '<tool_call>[{"name": "a", "arguments": {}}, {"name": "b", "arguments": {}}]</tool_call>',
            ["a", "b"],
        ),
        ('<tool_call>\n{"name": "a", "arguments": {"x": "</tool_call>"}}\n</tool_call>', ["a"]),
        ('<tool_call>[{"name": "a", "arguments": {"amount": 10', []),
        ('<tool_call>[{"name": "a", "arguments": 3}]</tool_call>', []),
        ("<tool_call>[null]", []),
    ],
)
def test_only_whole_calls_are_read(text, names):
    assert [call["name"] for call in read_calls(text)] == names


@pytest.mark.parametrize(
    ("after", "over"),
    [("", False), ("\n<tool", False), ('\n<tool_call>{"name": "</tool_call> a', False), ("\nIt gave", True)],
)
def test_a_reply_ends_where_prose_follows_its_calls(after, over):
    assert calls_are_over('<tool_call>{"name": "a", "arguments": {}}</tool_call>' + after) == over
    assert not calls_are_over(f"No call.{after}")


def test_text_that_may_become_a_marker_is_held_back():
    assert split_at_marker("one EN", ["END"]) == ("one ", "EN")
    assert split_at_marker("one END two", ["two", "END"]) == ("one ", "END two")
    assert split_at_marker("one", []) == ("one", "")


def test_bad_input_is_named(chat):
    with pytest.raises(ValueError, match="8192-token context"):
        chat.invoke("word " * 9000)
    with pytest.raises(ValueError, match="Bad choices"):
        chat.bind(choices=[]).invoke("Hi")
    with pytest.raises(ValueError, match="text only"):
        chat.invoke([HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])])
    with pytest.raises(ValueError, match="weather"):
        chat.bind_tools([weather], tool_choice="whether")


def test_an_interrupted_conversion_of_a_folder_is_redone(tiny_folder, monkeypatch):
    def interrupt(architecture, weights, folder):
        (folder / "model.onnx").write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(conversion, "write_graph", interrupt)
        conversion.converted_folder(str(tiny_folder))
    reply = LocalChatModel(model=tiny_folder).invoke("Hi")
    assert (reply.usage_metadata["total_tokens"], reply.response_metadata["finish_reason"]) == (64, "length")


def test_broken_folders_are_named(tiny_folder):
    (tiny_folder / "model.safetensors").write_bytes(b"half")
    with pytest.raises(ValueError, match="damaged"):
        LocalChatModel(model=tiny_folder).invoke("Hi")
    (tiny_folder / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ValueError, match="model_type"):
        LocalChatModel(model=tiny_folder).invoke("Hi")
    with pytest.raises(FileNotFoundError, match="has no onnx"):
        LocalEmbeddings(tiny_folder).embed_query("Hi")


def test_no_network_and_no_cache_gives_one_line(no_hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    result = run_python(
        "from eom_tools.local import LocalEmbeddings\n"
        "try: LocalEmbeddings().embed_query('Hi')\n"
        "except OSError as error: raise SystemExit(error)"
    )
    assert "is not cached" in result.stderr and result.stderr.count("\n") == 1


def test_a_missing_extra_is_named():
    result = run_python("import sys; sys.modules['onnxruntime'] = None; import eom_tools.local")
    assert "langgraph-eom[local]" in result.stderr.splitlines()[-1]
