"""All that a check, an oracle or an API needs. The built-in checks import nothing else of ours.

docs/plugins.md has examples. This module must stay quick to import.
"""

from crux_contracts.apis.api import FEATURES, LEFT_OUT, Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.content import (
    Choice,
    Chunk,
    Content,
    Failure,
    Json,
    Logprob,
    Result,
    ToolCall,
    Usage,
    image_data,
    image_url,
)
from crux_contracts.apis.events import Event, Unreadable, json_lines, server_sent_events, whole_body
from crux_contracts.apis.registry import CHAT, COMPLETIONS, api_named, api_names, route_like
from crux_contracts.digest import digest_data
from crux_contracts.documents import chat_template, gguf_header, model_layout
from crux_contracts.documents.dataset import Columns, Row, plain_text, read_dataset, with_system
from crux_contracts.documents.json_values import (
    as_count,
    as_ids,
    as_text,
    dig,
    error_message,
    loaded,
    message_content,
    printed_json,
)
from crux_contracts.documents.request_log import Logged, read_request_log
from crux_contracts.echo.cases import built_in_cases, call_with, offered_tools
from crux_contracts.echo.pictures import SQUARES, image_part, picture
from crux_contracts.echo.prompts import REASONING, SHORTEST, Part, parts_of
from crux_contracts.echo.template import spellings, strings_in
from crux_contracts.echo.tokenizing import corpus as tokenizer_corpus
from crux_contracts.echo.turns import CALL, PLAIN, THOUGHT, tools_for
from crux_contracts.echo.vocabulary import DIE, END, FIRST_FACE, ROLL, Split, alias_numbers, in_bytes
from crux_contracts.encoder.model import CONTEXT as ENCODER_CONTEXT
from crux_contracts.encoder.model import TinyEncoder
from crux_contracts.encoder.texts import ANSWER, COMPARED, QUERY, SHORT, words
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.gate.user_rules.printed import judge_json
from crux_contracts.judge.answers import DEGENERATE, reply_outcome, spoken
from crux_contracts.judge.api_check import ApiCase, ApiCheck, Basis, Counterexamples, ServerCheck, all_of
from crux_contracts.judge.client import WITH_LOGPROBS, Client
from crux_contracts.judge.commands import exited_with
from crux_contracts.judge.degenerate import degeneracy
from crux_contracts.judge.echo_client import EchoClient, Line
from crux_contracts.judge.http_reply import Reply, edited, with_results
from crux_contracts.judge.learning import SHORT_QUESTION
from crux_contracts.judge.noise import (
    MOST_LOGPROB_SHIFT,
    Difference,
    agree,
    could_have_said,
    difference,
    generated_difference,
    has_near_tie,
    largest_shift,
    logprob_difference,
    prompt_difference,
)
from crux_contracts.judge.normalize import normalized
from crux_contracts.judge.quirks import has_thinking_tags, known_quirks, shows_thinking
from crux_contracts.judge.reply import is_own_end, quoted, without_escapes
from crux_contracts.judge.run_errors import failed_run, last_words
from crux_contracts.judge.sequences import differences, first_difference, same_as_all
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.base import Filled, Name, Positive, Regex, Words
from crux_contracts.model.check import (
    CASE,
    START,
    Attempt,
    Call,
    Case,
    Check,
    EchoTarget,
    Failed,
    ProjectFiles,
    Server,
    Target,
    is_on_encoder,
    is_on_random,
)
from crux_contracts.model.comparison import Comparison, SampledCheck, Samples, Turn, failed_baseline
from crux_contracts.model.echo import (
    PLACEHOLDER,
    EchoCase,
    EchoCases,
    PromptCase,
    ReplyCase,
    RollCase,
    Said,
    SaidCall,
    SchemaCase,
    SequenceCase,
)
from crux_contracts.model.encoder import EncoderReference, EncoderTask, Expected, Pooling
from crux_contracts.model.flag_case import FlagCase
from crux_contracts.model.job_check import (
    NEIGHBOUR,
    Change,
    JobCheck,
    JobTarget,
    NotLoaded,
    Shell,
    with_faults,
    with_found,
)
from crux_contracts.model.jobs import BenchJob, EvalJob, ReadingJob, VerbJob, WritingJob
from crux_contracts.model.listing import first_few
from crux_contracts.model.observation import Exchange, LogprobErrors, MemoryUse, Observation, Sample
from crux_contracts.model.oracle import Oracle, make_oracle, oracle_class, oracle_names
from crux_contracts.model.parse import parse_content
from crux_contracts.model.placeholders import require_known_placeholders
from crux_contracts.model.readiness import Expectation
from crux_contracts.model.request import CodeTests, Message, Request, conversation
from crux_contracts.model.steps import Step, turns_of
from crux_contracts.model.tiny_check import DECODED_STEPS, TinyCheck
from crux_contracts.model.typed_run import RUN, RunOutput, TypedRun
from crux_contracts.model.variant import DRAFT
from crux_contracts.model.wording import did_you_mean
from crux_contracts.outcome import (
    RIGHT,
    BaselineChange,
    Figure,
    Outcome,
    Point,
    Settled,
    changed,
    no_answer,
    unmeasured,
    wrong,
)
from crux_contracts.parity.logits import compare_logits, log_softmax, mean_kl_of, rows_of
from crux_contracts.plan.built_in import PARITY_TEXT
from crux_contracts.system import memory
from crux_contracts.system.network import listeners
from crux_contracts.system.patterns import UserPattern, glob_matches, matching
from crux_contracts.system.threads import in_threads

__all__ = [  # noqa: RUF022
    # Any check or oracle: outcomes, their wording, and the types of options
    "Outcome", "RIGHT", "wrong", "no_answer", "unmeasured", "quoted", "first_few", "did_you_mean", "Filled",
    "Name", "Positive", "Regex", "Words",
    # A check of a server: its cases, its client and the replies
    "ServerCheck", "ApiCheck", "ApiCase", "Basis", "Counterexamples", "all_of", "edited", "CHAT",
    "COMPLETIONS", "Client", "SHORT_QUESTION", "Reply", "Choice", "Logprob", "ToolCall", "Usage",
    # A check on the echo model: its client, the messages that it dictates, the die, and cases as data
    "EchoClient", "Line", "Split", "in_bytes", "Said", "SaidCall", "PLAIN", "THOUGHT", "CALL", "tools_for",
    "DIE", "FIRST_FACE", "ROLL", "EchoCases", "EchoCase", "ReplyCase", "PromptCase", "SchemaCase", "Part",
    "parts_of", "spellings", "strings_in", "built_in_cases", "offered_tools", "call_with", "parse_content",
    "CASE", "api_named", "REASONING", "SHORTEST", "END", "RollCase", "PLACEHOLDER",
    # Sequences of requests
    "SequenceCase", "Step", "turns_of", "api_names",
    # A check of embeddings or rerank: results, our texts, the tiny encoders and references
    "Result", "with_results", "QUERY", "ANSWER", "SHORT", "COMPARED", "words", "TinyEncoder", "is_on_encoder",
    "ENCODER_CONTEXT", "EncoderTask", "Pooling", "Expected", "EncoderReference",
    # A check that sends images
    "SQUARES", "picture", "image_part", "EchoTarget",
    # A check of a tokenizer
    "tokenizer_corpus", "alias_numbers",
    # A check of a verb's flags
    "FlagCase", "Expectation", "RUN", "TypedRun", "RunOutput", "normalized",
    # A check under a variant
    "DRAFT", "is_on_random", "largest_shift",
    # Reading and comparing replies
    "agree", "could_have_said", "difference", "differences", "first_difference", "same_as_all", "degeneracy",
    "DEGENERATE", "has_thinking_tags", "shows_thinking", "spoken", "is_own_end", "reply_outcome",
    "Difference", "has_near_tie", "prompt_difference", "generated_difference", "logprob_difference",
    "MOST_LOGPROB_SHIFT", "WITH_LOGPROBS",
    # An API: its fields, its events, and the content that they add up to
    "Api", "FEATURES", "Field", "LEFT_OUT", "Malformed", "broken_rules", "Chunk", "Event", "Unreadable",
    "whole_body", "server_sent_events", "json_lines", "Builder", "objects", "Content", "Failure",
    "image_url", "image_data",
    # JSON that may have any shape
    "Json", "loaded", "dig", "as_count", "as_ids", "as_text", "error_message", "message_content",
    "printed_json", "judge_json",
    # A check that drives an engine itself, and judges how it ran
    "Check", "Case", "Target", "Attempt", "Request", "Message", "conversation", "Server", "Call", "START",
    "Failed", "Settled", "known_quirks", "in_threads", "Observation", "Exchange", "failed_run", "exited_with",
    "last_words", "without_escapes", "APR_OVERRIDE",
    # A check that holds a figure against a baseline or a limit
    "Comparison", "SampledCheck", "Sample", "Samples", "Turn", "Figure", "Point", "failed_baseline",
    "BaselineChange", "changed",
    "MemoryUse", "memory", "listeners",
    # A check that reads a file of the project
    "read_dataset", "Columns", "Row", "plain_text", "digest_data", "Finding", "Location", "ProjectFiles",
    "UnreadableFile", "read_request_log", "Logged", "route_like", "with_system",
    # A check that runs a verb of the subject
    "JobCheck", "JobTarget", "Shell", "Change", "NEIGHBOUR", "NotLoaded", "with_faults", "with_found",
    "VerbJob", "ReadingJob", "WritingJob", "BenchJob", "EvalJob", "require_known_placeholders", "UserPattern",
    "glob_matches", "matching",
    # Model files and logits
    "gguf_header", "model_layout", "chat_template", "TinyCheck", "DECODED_STEPS", "LogprobErrors",
    "PARITY_TEXT", "compare_logits", "log_softmax", "mean_kl_of", "rows_of",
    # Oracles
    "Oracle", "CodeTests", "make_oracle", "oracle_class", "oracle_names",
]  # fmt: skip
