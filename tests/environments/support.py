"""Small files and a scripted judge for the environments' tests."""

import json
import re

from langchain_core.language_models import SimpleChatModel

from langgraph_eom import RubricJudge


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class ScriptedJudge(SimpleChatModel):
    """Replies with `reply`, where TAG is the tag it was asked to use and PROMPT is what it was shown."""

    reply: str
    prompts: list[str] = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted-judge"

    def _call(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompts.append(messages[-1].text)
        tag = re.search(r"VERDICT (\w+):", messages[0].text)[1]
        return self.reply.replace("TAG", tag).replace("PROMPT", messages[-1].text)


def judge_awarding(*points):
    return RubricJudge(ScriptedJudge(reply=f"VERDICT TAG: {json.dumps(dict(enumerate(points, 1)))}"))
