"""All that a check, an oracle or an API needs. docs/plugins.md has an example of each."""

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Choice, Json, Logprob, ToolCall, Usage
from crux_contracts.apis.registry import CHAT, COMPLETIONS
from crux_contracts.documents.json_values import as_count, as_ids, dig, loaded
from crux_contracts.judge.api_check import ApiCase, ApiCheck, Basis, Counterexamples, ServerCheck, all_of
from crux_contracts.judge.client import SHORT_QUESTION, Client
from crux_contracts.judge.degenerate import degeneracy
from crux_contracts.judge.http_reply import Reply, edited
from crux_contracts.judge.noise import agree, could_have_said, difference
from crux_contracts.judge.quirks import has_thinking_tags, shows_thinking
from crux_contracts.judge.reply import quoted
from crux_contracts.judge.sequences import same_as_all
from crux_contracts.model.base import Filled, Positive
from crux_contracts.model.check import Attempt, Call, Case, Check, Server, Target
from crux_contracts.model.observation import Exchange, Observation, Sample
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.request import CodeTests, Message, Request, conversation
from crux_contracts.outcome import RIGHT, Outcome, no_answer, unmeasured, wrong

__all__ = [
    "CHAT",
    "COMPLETIONS",
    "RIGHT",
    "SHORT_QUESTION",
    "Api",
    "ApiCase",
    "ApiCheck",
    "Attempt",
    "Basis",
    "Call",
    "Case",
    "Check",
    "Choice",
    "Client",
    "CodeTests",
    "Counterexamples",
    "Exchange",
    "Filled",
    "Json",
    "Logprob",
    "Message",
    "Observation",
    "Oracle",
    "Outcome",
    "Positive",
    "Reply",
    "Request",
    "Sample",
    "Server",
    "ServerCheck",
    "Target",
    "ToolCall",
    "Usage",
    "agree",
    "all_of",
    "as_count",
    "as_ids",
    "conversation",
    "could_have_said",
    "degeneracy",
    "difference",
    "dig",
    "edited",
    "has_thinking_tags",
    "loaded",
    "no_answer",
    "quoted",
    "same_as_all",
    "shows_thinking",
    "unmeasured",
    "wrong",
]
