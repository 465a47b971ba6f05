"""Reading the feedback that served episodes were given in a LangSmith project."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from statistics import fmean
from typing import Any

from langsmith import APIError, Client, schemas
from langsmith.utils import LangSmithError, LangSmithNotFoundError

from langgraph_eom.langsmith.connection import current_client
from langgraph_eom.market.episodes import Reward

PAGE_SIZE = 100
LONGEST_WINDOW = timedelta(days=400)
OFFLINE_TAGS = frozenset({"eom:training", "eom:replay", "eom:evaluation"})


def pull_feedback(
    project: str, *, key: str, since: datetime | None = None, client: Client | None = None
) -> Iterator[tuple[dict[str, Any], Reward]]:
    """Yield (record, reward) for each served episode whose root run has a score under `key`, for `learn_many`.

    Several scores on one episode are averaged, and their comments joined. Training's own episodes are left out.

    Args:
        since: Leaves out episodes that ended earlier. LangSmith keeps, and searches, 400 days at most.
        client: By default, the one that the environment variables describe.
    """
    client = client or current_client("Pulling feedback")
    earliest = datetime.now(UTC) - LONGEST_WINDOW
    try:
        project_id = str(client.read_project(project_name=project).id)
        for runs in _pages(client, project_id, max(earliest, since.astimezone(UTC)) if since else earliest):
            yield from _rewarded(client, [run for run in runs if _is_served_episode(run)], key)
    except LangSmithNotFoundError:
        raise ValueError(f"LangSmith has no project {project!r}.") from None
    except (LangSmithError, APIError) as error:
        raise OSError(f"The LangSmith project {project!r} could not be read ({type(error).__name__}).") from error


def _pages(client: Client, project_id: str, since: datetime) -> Iterator[Sequence[Any]]:
    until = datetime.now(UTC) + timedelta(hours=1)  # The clock of the machine that served may be ahead.

    async def fetch(**position: Any) -> Any:
        return await client.runs.query(
            project_ids=[project_id],
            filter='eq(name, "episode")',
            selects=["ID", "TRACE_ID", "TAGS", "OUTPUTS"],
            min_start_time=since,
            max_start_time=until,
            page_size=PAGE_SIZE,
            # Each page has an event loop of its own, which a pooled connection would outlive.
            extra_headers={"Connection": "close"},
            **position,
        )

    # The query is async only, and the caller's thread may be running a loop already.
    with ThreadPoolExecutor(1) as thread:
        page = thread.submit(asyncio.run, fetch()).result()
        yield page.items
        while page.next_cursor:
            page = thread.submit(asyncio.run, fetch(cursor=page.next_cursor)).result()
            yield page.items


def _is_served_episode(run: Any) -> bool:
    return (run.outputs or {}).get("type") == "episode" and OFFLINE_TAGS.isdisjoint(run.tags or ())


def _rewarded(client: Client, runs: Sequence[Any], key: str) -> Iterator[tuple[dict[str, Any], Reward]]:
    # An episode that paused began in one trace and ended in another, and either may hold the feedback.
    roots = [sorted({str(run.trace_id), run.outputs.get("run_id") or str(run.trace_id)}) for run in runs]
    wanted = sorted({root for pair in roots for root in pair})
    scored: dict[str, list[schemas.Feedback]] = {}
    for start in range(0, len(wanted), PAGE_SIZE):
        for item in client.list_feedback(run_ids=wanted[start : start + PAGE_SIZE], feedback_key=[key]):
            if item.score is not None:
                scored.setdefault(str(item.run_id), []).append(item)
    for run, pair in zip(runs, roots, strict=True):
        if items := [item for root in pair for item in scored.get(root, ())]:
            comments = "\n".join(item.comment for item in items if item.comment)
            yield dict(run.outputs), Reward(fmean(item.score or 0 for item in items), comments)
