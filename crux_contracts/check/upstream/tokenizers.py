"""The facts of the tokenizer receipts. A tokenizer is the same on every host, so each model owes it once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from crux_contracts.aprender.plan import Holding
from crux_contracts.aprender.release import Release
from crux_contracts.check.upstream.facts import is_stated, lowered
from crux_contracts.findings import Location
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.tokenizer_receipt import TokenizerReceipt
from crux_contracts.shacl.node import Node


def tokenizer_nodes(release: Release, models: Mapping[str, Sequence[Holding]]) -> Iterator[Node]:
    rows = defaultdict(list)
    for loaded in release.tokenizer_receipts:
        for index, row in enumerate(loaded.value.rows):
            rows[row.sha256].append((loaded, index))
    return (_node(release, holdings[0], rows[digest]) for digest, holdings in models.items())


def _node(release: Release, holding: Holding, found: Sequence[tuple[Loaded[TokenizerReceipt], int]]) -> Node:
    rows = tuple(
        {
            "verdict": lowered(row.verdict),
            "idsEqual": row.mismatches == 0 and bool(row.tokens_compared),
            "roundTrip": row.roundtrip_ok,
            "corpusNamed": is_stated(row.corpus_sha256),
            "comparatorNamed": is_stated(row.comparator_sha),
            "fresh": release.is_fresh(loaded.value),
        }
        for loaded, index in found
        for row in [loaded.value.rows[index]]
    )

    def locate(_: str) -> Location:
        return found[0][0].at("rows", found[0][1]) if found else holding.owed_by

    return Node("TokenizerCell", f"model {holding.entry.file}", {"row": rows}, locate)
