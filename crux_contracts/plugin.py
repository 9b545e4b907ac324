"""All that a check or an oracle needs. docs/plugins.md has an example of each."""

from crux_contracts.judge.client import Client
from crux_contracts.judge.http_reply import Choice, Reply, edited
from crux_contracts.judge.noise import agree
from crux_contracts.judge.reply import quoted
from crux_contracts.judge.sequences import same_as_all
from crux_contracts.judge.server_check import ServerCheck, all_of
from crux_contracts.model.base import Filled, Positive
from crux_contracts.model.check import Attempt, Call, Case, Check, Server, Target
from crux_contracts.model.observation import Exchange, Observation, Sample
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.request import CodeTests, Message, Request
from crux_contracts.outcome import RIGHT, Outcome, no_answer, unmeasured, wrong

__all__ = [
    "RIGHT",
    "Attempt",
    "Call",
    "Case",
    "Check",
    "Choice",
    "Client",
    "CodeTests",
    "Exchange",
    "Filled",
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
    "agree",
    "all_of",
    "edited",
    "no_answer",
    "quoted",
    "same_as_all",
    "unmeasured",
    "wrong",
]
