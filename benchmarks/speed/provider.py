"""A stand-in model that knows each task's right route, whichever wiring asks it."""

from collections.abc import Iterable
from random import Random
from typing import Any

from benchmarks.speed.worlds import Task, World
from tests.servers.openai import OpenAIServer

WORKER, SUPERVISOR, FINISH = "You are the worker ", "You are the supervisor.", "FINISH"
OFF_ROUTE = "I have nothing to add here."
Request = dict[str, Any]


class Provider(OpenAIServer):
    """A share `noise` of its routing answers names a role at random; the same question gets the same answer."""

    def __init__(self, world: World, tasks: Iterable[Task], latency: float = 0.0, noise: float = 0.0) -> None:
        super().__init__(self.answer, latency)
        self._roles, self._noise = list(world.conditions), noise
        self._tasks = {task.text: task for task in tasks}

    def answer(self, request: Request) -> str | Request:
        system, *others = [message.get("content") or "" for message in request["messages"]]
        transcript = "\n".join(others)
        (role, words), (following, _), *_ = [*self._turns_left(transcript), (FINISH, ""), (FINISH, "")]
        tools = [tool["function"] for tool in request.get("tools", ())]
        if worker := worker_of(request):
            return {"content": words if worker == role else OFF_ROUTE, "tool_calls": _calls(tools, following, "")}
        if tools:
            return {"content": "Done." if role == FINISH else "", "tool_calls": _calls(tools, role, transcript)}
        rng = Random(transcript)
        if rng.random() < self._noise:
            return rng.choice(self._roles)
        return "none" if role == FINISH and not system.startswith(SUPERVISOR) else role

    def _turns_left(self, transcript: str) -> list[tuple[str, str]]:
        turns = list(self._tasks[transcript.partition("\n")[0].removeprefix("user: ")].turns)
        while turns and turns[0][1] in transcript:
            transcript = transcript.partition(turns.pop(0)[1])[2]
        return turns


def worker_of(request: Request) -> str | None:
    system: str = request["messages"][0]["content"]
    return system.removeprefix(WORKER).partition(".")[0] if system.startswith(WORKER) else None


def _calls(tools: list[Request], role: str, transcript: str) -> list[Request]:
    return [
        {"name": tool["name"], "args": dict.fromkeys(tool["parameters"].get("properties", ()), transcript)}
        for tool in tools
        if tool["name"] in (role, f"transfer_to_{role}")
    ]
