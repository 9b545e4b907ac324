"""Posts the summary on the pull request, in place of the last one of the same title."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from runner import given

MARK = "<!-- crux-contracts -->\n"


def comments(client: httpx.Client, url: str | None) -> Iterator[dict[str, Any]]:
    while url:
        page = client.get(url).raise_for_status()
        yield from page.json()
        url = page.links.get("next", {}).get("url")


def post(client: httpx.Client, summary: str) -> None:
    title, _, report = summary.partition("\n")
    opening = f"{MARK}{title}\n"
    body = {"body": f"{opening}\nFor {given('COMMIT')}.\n{report}"}
    thread = f"issues/{given('PULL_REQUEST')}/comments"
    for comment in comments(client, thread):
        if (comment["user"] or {}).get("type") == "Bot" and comment["body"].startswith(opening):
            client.patch(f"issues/comments/{comment['id']}", json=body).raise_for_status()
            return
    client.post(thread, json=body).raise_for_status()


def main() -> None:
    repository = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/"
    headers = {"Authorization": f"Bearer {given('TOKEN')}", "Accept": "application/vnd.github+json"}
    try:
        with httpx.Client(base_url=repository, headers=headers, timeout=30) as client:
            post(client, Path(given("SUMMARY")).read_text(encoding="utf-8"))
    except httpx.HTTPError as error:
        # The check alone decides the job, and a fork's token can never write.
        why = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        sys.stdout.write(
            f"::warning::No comment was posted ({why}). It needs `pull-requests: write`, which a pull "
            "request from a fork does not get. The job's summary has the same text.\n"
        )


if __name__ == "__main__":
    main()
