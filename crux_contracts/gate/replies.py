"""What shows only in several replies together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from crux_contracts.findings import Finding
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.answers import final_text
from crux_contracts.judge.reply import quoted
from crux_contracts.model.listing import first_few
from crux_contracts.model.observation import Observation

_STREAM = "+stream"
_LONGEST_SHARED_ANSWER = 2
"""In words. Many questions are rightly answered `Yes.` or `4`."""


def suspect_replies(results: CellResults) -> Iterator[Finding]:
    replies: dict[str, int] = {}
    by_reply: dict[int, dict[str, Record]] = defaultdict(dict)
    streams = []
    for record in results.records:
        if (judgement := record.judgement) is None:
            continue
        planned = record.planned
        if judgement.reply is not None and planned.prompt and planned.cell.kind == "prompt":
            by_reply[judgement.reply].setdefault(planned.prompt.id, record)
            if planned.cell.id.endswith(_STREAM):
                streams.append(record)
            elif planned.cell.verb.startswith("serve"):
                replies[planned.cell.id] = judgement.reply
    for by_prompt in by_reply.values():
        yield from _one_text(list(by_prompt.values()))
    yield from _changed_streams(results, streams, replies)


def _one_text(records: Sequence[Record]) -> Iterator[Finding]:
    prompts = [record.planned.prompt for record in records if record.planned.prompt]
    if len(records) > 1 and len({one.oracle.expectation() for one in prompts if one.oracle}) > 1:
        text = final_text(_seen(records[0])) or ""
        asked = {tuple(one.asked) for one in prompts}
        if len(asked) > 1 and len(text.split()) > _LONGEST_SHARED_ANSWER:
            yield _about("reply-fixed", records, f"different questions all got the reply {quoted(text, 160)}")


def _changed_streams(
    results: CellResults, streams: Sequence[Record], whole: dict[str, int]
) -> Iterator[Finding]:
    """A near tie can change a reply. It does not take a piece out of one that has as many tokens."""
    pairs = {
        twin: record
        for record in streams
        if record.judgement
        and whole.get(twin := record.planned.cell.id.removesuffix(_STREAM))
        not in (None, record.judgement.reply)
    }
    for plain in results.records if pairs else ():
        if (stream := pairs.get(plain.planned.cell.id)) and not plain.planned.job.request.parameters.get(
            "temperature"
        ):
            yield from _lost_text(stream, _seen(stream), _seen(plain))


def _lost_text(record: Record, streamed: Observation, whole: Observation) -> Iterator[Finding]:
    texts = [(final_text(one) or "").strip() for one in (streamed, whole)]
    short, long = sorted(texts, key=len)
    letters = iter(long)
    if all(letter in letters for letter in short):
        message = f"it streamed {quoted(texts[0], 160)}, and its whole reply is {quoted(texts[1], 160)}"
        is_certain = whole.completion_tokens and streamed.completion_tokens == whole.completion_tokens
        if is_certain or "stream" not in record.planned.job.criteria.unproven:
            yield _about("stream-differs", [record], message)


def _seen(record: Record) -> Observation:
    assert record.current is not None
    return record.current.value.observations[record.planned.job.criteria.subject]


def _about(rule: str, records: Sequence[Record], message: str) -> Finding:
    cells, current = [record.planned.cell.id for record in records], records[0].current
    return Finding(
        rule, f"{first_few(cells, 3)}: {message}", current.at() if current else None, cell=cells[0]
    )
