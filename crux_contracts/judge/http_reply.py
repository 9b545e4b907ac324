"""A reply of any API, read from the exchange that a receipt stores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from crux_contracts.apis.chat import Chat, written
from crux_contracts.apis.content import Choice, Chunk, Content, Json, Result, Usage
from crux_contracts.apis.embeddings import Embeddings, written_embeddings
from crux_contracts.apis.registry import api_at
from crux_contracts.apis.rerank import Rerank, written_ranks
from crux_contracts.documents.json_values import as_count, dig, error_message, loaded
from crux_contracts.judge.reply import without_thinking
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.outcome import Outcome, unmeasured, wrong


@dataclass(frozen=True)
class Reply:
    """`number` is its place among the cell's exchanges. `text` and the like are those of its first choice."""

    number: int
    exchange: Exchange
    asked: Json = field(default_factory=dict)
    """The request before the API encoded it. It is empty for one that a check wrote itself."""
    sought: list[tuple[str, ...]] = field(default_factory=list, compare=False)
    """The right answers that the check has named."""
    choice: int | None = None
    """The index of the choice that stands for the first, where each of several is judged."""

    @cached_property
    def sent(self) -> Json:
        body = loaded(self.exchange.request_body or "")
        return body if isinstance(body, dict) else {}

    @property
    def is_streamed(self) -> bool:
        return _asks_for_a_stream(self.exchange.request_body or "")

    @property
    def budget(self) -> int:
        """The token limit that was asked for."""
        return as_count(self.asked.get("max_tokens") or self.asked.get("max_completion_tokens")) or 0

    @cached_property
    def content(self) -> Content:
        """Empty unless the status is 200. A route that is no API's is read as the chat API's."""
        if self.status != 200:
            return Content()
        return _decoded(self.exchange.path, self.exchange.body, self.is_streamed)

    @property
    def status(self) -> int | None:
        return self.exchange.status

    @property
    def choices(self) -> Mapping[int, Choice]:
        return {} if self.content.failure else self.content.choices

    @property
    def events(self) -> Sequence[Json]:
        """The body or, of a stream, each event."""
        return self.content.events

    @property
    def first(self) -> Choice:
        return (
            next(iter(self.choices.values()), Choice()) if self.choice is None else self.choices[self.choice]
        )

    @property
    def text(self) -> str:
        """Without thinking."""
        said, thought = without_thinking(self.first.text)
        return (said or "").lstrip() if thought else said or ""

    @property
    def generated(self) -> str:
        """All that the model wrote, thinking included."""
        return self.first.reasoning + self.first.text

    @property
    def finish(self) -> str | None:
        return self.first.finish

    @property
    def was_cut(self) -> bool:
        """Whether the token limit ended it, even on a server that gives the wrong finish reason for that."""
        return self.finish == "length" or (self.completion_tokens or 0) >= self.budget > 0

    @property
    def usage(self) -> Usage | None:
        return self.content.usage

    @property
    def prompt_tokens(self) -> int | None:
        return self.usage.prompt_tokens if self.usage else None

    @property
    def cached_tokens(self) -> int | None:
        return self.usage.cached_tokens if self.usage else None

    @property
    def completion_tokens(self) -> int | None:
        return self.usage.completion_tokens if self.usage else None

    @property
    def error(self) -> str:
        """The message of an error response."""
        return error_message(loaded(self.exchange.body) or self.exchange.body)

    @property
    def unreadable(self) -> str | None:
        """Why a response with the status 200 is no reply."""
        failure = self.content.failure
        if failure and failure.kind == "error":
            where = "the stream holds" if self.is_streamed else "the status is 200, with"
            return f"{where} an error: {failure.message}"
        return failure.message if failure else None

    @property
    def flaws(self) -> list[str]:
        """Where it breaks its API's rules of framing."""
        api, kind = api_at(self.exchange.path), self.exchange.content_type or ""
        is_whole = self.choices or self.content.results
        found = api.flaws(self.content, kind, is_stream=self.is_streamed) if api and is_whole else ()
        return [*["it is not valid UTF-8"] * self.exchange.invalid_utf8, *found]

    def should_say(self, *answers: str) -> None:
        """A check may forgive a miss of these right answers. It is RED beside a baseline that has one."""
        self.sought.append(answers)

    def says(self, *answers: str) -> bool:
        """Whether it holds any of these right answers, in any letter case. It notes them too."""
        self.should_say(*answers)
        said = "".join([self.text, *(call.arguments for call in self.first.tool_calls)]).lower()
        return any(answer.lower() in said for answer in answers)

    def wrong(self, *faults: str) -> Outcome:
        """A failure that this reply shows. Of several faults, a known failure must cover each."""
        each = faults if len(faults) > 1 else ()
        return wrong("; ".join(faults))._replace(exchange=self.number, faults=each)

    def cannot_tell(self, why: str) -> Outcome:
        """This reply shows neither that the engine is right nor that it is wrong."""
        return unmeasured(f"cannot tell: {why}", "cannot-tell")._replace(exchange=self.number)

    def unsupported(self, why: str) -> Outcome:
        """The server lacks an optional feature."""
        return unmeasured(why, "refused")._replace(exchange=self.number)

    def not_applicable(self, why: str) -> Outcome:
        """The server has shown why the check does not apply, such as a template with no tools."""
        return unmeasured(f"does not apply: {why}", "not-applicable")._replace(exchange=self.number)


@lru_cache(maxsize=64)
def _decoded(path: str, body: str, is_stream: bool) -> Content:
    """A reply is read for its speed, by its case, and at once again by the judge."""
    return (api_at(path) or Chat()).decode([Chunk(0, body.encode())], is_stream=is_stream)


@lru_cache(maxsize=64)
def _asks_for_a_stream(request_body: str) -> bool:
    return bool(dig(loaded(request_body), "stream"))


def edited(
    good: Observation, where: Callable[[Reply], object] = lambda _: True, **fields: Any
) -> Observation:
    """For counterexamples: `good`, had the server replied otherwise to the requests that `where` picks.

    `fields` are `usage`, those of a `Choice`, or those of an `Exchange` such as `status` and `body`. A value
    may be a function of the reply.
    """
    exchanges = []
    for number, exchange in enumerate(good.exchanges or ()):
        reply = Reply(number, exchange)
        if where(reply):
            values = {name: value(reply) if callable(value) else value for name, value in fields.items()}
            raw = {name: values.pop(name) for name in list(values) if name in Exchange.model_fields}
            exchange = exchange.but(**(_rewritten(reply, **values) if values and reply.choices else {}) | raw)
        exchanges.append(exchange)
    return good.but(exchanges=exchanges)


def with_results(reply: Reply, results: Sequence[Result] | None = None, tokens: int | None = None) -> Json:
    """Fields for `edited`: this reply of an encoder, with other results or another count of tokens."""
    results = reply.content.results if results is None else results
    is_ranked = (api_at(reply.exchange.path) or Chat()).task == "rerank"
    path, write = (Rerank.path, written_ranks) if is_ranked else (Embeddings.path, written_embeddings)
    return {"path": path, "body": write(results, tokens or reply.prompt_tokens)}


def _rewritten(reply: Reply, **values: Any) -> Json:
    """As a reply of the chat API, so that no other needs a writer."""
    usage = values.pop("usage", reply.usage)
    content = Content(
        {index: replace(choice, **values) for index, choice in reply.choices.items()},
        Usage(**usage) if isinstance(usage, Mapping) else usage,
    )
    return {"path": Chat.path, "body": written(content, is_stream=reply.is_streamed)}
