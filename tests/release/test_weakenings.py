"""One edit at a time to a project that uses all of the formats. The wording is what contracts quote."""

import json
import re
from copy import deepcopy

import pytest

from crux_contracts.errors import UnreadableFile
from crux_contracts.model.config import Comparator, Config, Host, Subject
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.readiness import Binding, DriftSets, Profile, Readiness
from crux_contracts.model.variant import Variant
from crux_contracts.parity.thresholds import DriftBudget, Threshold, Thresholds
from crux_contracts.project import paths
from crux_contracts.project.project import open_project
from crux_contracts.release.selftest.damage import DELETED, changed
from crux_contracts.release.weakenings.compare import uncompared, weakenings
from crux_contracts.release.weakenings.requirements import Requirements
from tests.support.project import MODEL, argument, flag, leaf, model_file, sha

CONFIG, CONTRACT, PROMPTS, LIMITS = paths.CONFIG, paths.READINESS, paths.PROMPTS, paths.THRESHOLDS
MAPPINGS, SURFACE, INVENTORY = paths.CORRESPONDENCE, paths.SURFACE, "evidence/hosts/lab.json"
KERNEL, RECORD = "contracts/kernel.yaml", "evidence/parity/lab/a.json"
ASKED = {"verbs": ["run", "chat"], "messages": [{"role": "user", "content": "?"}]}
NO_CHANGE = {"expect": "no-change", "argument": "--quiet", "reason": "r"}
FILES = {
    CONFIG: {
        "schema": "crux-project/v1",
        "subject": {
            "name": "tool",
            "surface": ["surface"],
            "probes": {"list": []},
            "binary": ["bin/*"],
            "source": {"include": ["src/**", "*.toml"], "exclude": ["src/docs"]},
        },
        "engines": {"llama.cpp": {"pin": "b1234"}, "hf": {"pin": "4.5"}},
        "hosts": {"lab": {"backend": "cuda"}, "desk": {"backend": "cpu"}},
        "models": {"all": {"file": "*.gguf"}, "first": {"file": "a.gguf"}},
        "rules": {"shapes": ["own.ttl"], "schemas": [{"path": "own.json", "files": ["a", "b"]}]},
    },
    CONTRACT: {
        "schema": "crux-release-readiness/v1",
        "default": "full",
        "profiles": {
            "full": {
                "verbs": "surface",
                "contexts": ["long"],
                "checks": ["tok"],
                "corroboration": "families",
            },
            "smoke": {"verbs": ["run", "list"], "probes": ["chat"], "hosts": ["desk"], "models": ["first"]},
        },
        "expectations": [NO_CHANGE | {"verbs": ["run"]}],
        "tags": [{"pattern": "v*", "profile": "full"}],
    },
    PROMPTS: {
        "schema": "crux-prompts/v1",
        "prompts": [
            ASKED
            | {
                "id": "a",
                "oracle": {"type": "contains", "any": ["x", "y"]},
                "control": True,
                "negative": "z",
            },
            ASKED | {"id": "b", "oracle": {"type": "answer", "expect": "4", "normalize": "int"}},
            ASKED | {"id": "c", "oracle": {"type": "code_tests", "entry": "f", "tests": "assert f(1)"}},
        ],
        "texts": {"spaces": "a  b"},
    },
    SURFACE: {
        "schema": "apr-cli-surface/v1.1",
        "commands": [
            leaf("chat"),
            leaf("list"),
            leaf("run", MODEL, flag("quiet"), generates=True),
            leaf("z"),
        ],
    },
    MAPPINGS: {
        "schema": "crux-verb-correspondence/v1",
        "engines": ["hf"],
        "verbs": [
            {
                "key": "run",
                "judged_by": "golden",
                "modes": ["stream"],
                "comparators": {"hf": {"api": "generate"}},
            }
        ],
    },
    paths.RATCHET: {"schema": "apr-release-surface-ratchet/v1", "unknown_args": 2, "stdin_undeclared": 1},
    paths.CONTEXT_RUNGS: {
        "schema": "apr-release-context-rungs/v1",
        "rungs": [{"id": "long", "tokens": 4096}],
    },
    LIMITS: {
        "default": {"min_cosine": 0.98, "max_mean_kl": 0.1, "basis": "b"},
        "models": {"a": {"min_cosine": 0.99, "basis": "b"}},
        "sentinels": [{"file": "bad.json", "sha256": sha("bad"), "expect": "RED"}],
        "drift": {"a": {"prose": {"max_kl": 0.1, "min_top1": 0.9}}},
    },
    INVENTORY: {
        "schema": "crux-host-inventory/v1",
        "host": "lab",
        "hardware": {"isa": "x"},
        "subject": {"version_line": "1", "binary": sha("1")},
        "models": [model_file("a.gguf"), model_file("b.gguf")],
    },
    RECORD: {
        "schema": "crux-parity-record/v1",
        "model": {"file": "a.gguf", "sha256": sha("a")},
        "host": "lab",
        "subject": {"engine": "tool", "version": "1"},
        "reference": {"engine": "hf", "version": "1"},
        "tokens": 0,
        "positions": [],
    },
    KERNEL: {
        "metadata": {"version": "1", "description": "d"},
        "proof_obligations": [{"id": "P1", "tolerance": 0.1}],
        "falsification_tests": [{"id": "T1"}],
    },
    "own.ttl": "shape",
    "own.json": {},
}
FULL, SMOKE = (CONTRACT, "profiles", "full"), (CONTRACT, "profiles", "smoke")
SOURCE, RUN = (CONFIG, "subject", "source"), (SURFACE, "commands", 2)
CANDIDATES = [{"pattern": "*-rc*", "profile": "smoke"}, {"pattern": "v*", "profile": "full"}]

LOWER = [
    ((CONFIG, "hosts", "lab"), DELETED, "host lab dropped"),
    ((CONFIG, "hosts", "lab", "backend"), "cpu", "host lab changes backend from cuda to cpu"),
    ((CONFIG, "hosts", "lab", "workspace_bytes"), 9, "host lab raises workspace_bytes to 9"),
    ((CONFIG, "engines", "hf"), DELETED, "engine hf dropped"),
    ((CONFIG, "engines", "llama.cpp", "pin"), "b1", "engine llama.cpp loosens its pin from b1234 to b1"),
    ((CONFIG, "engines", "llama.cpp", "family"), "bf16", "engine llama.cpp changes family to bf16"),
    ((CONFIG, "engines", "hf", "command"), ["tool"], "engine hf is started differently (#)"),
    ((CONFIG, "subject", "command"), ["true"], "subject is started differently (#)"),
    ((CONFIG, "subject", "url"), "http://localhost:1", "subject is started differently (#)"),
    ((CONFIG, "subject", "surface"), DELETED, "subject no longer prints its surface"),
    ((CONFIG, "subject", "probes"), {}, "subject changes the probes of list (#)"),
    ((CONFIG, "subject", "binary"), ["bin/a"], "subject binary no longer includes bin/*"),
    (SOURCE, "elsewhere", "source is declared to be elsewhere"),
    ((*SOURCE, "include"), ["src/*.c", "*.toml"], "source narrowed from src/** to src/*.c *.toml"),
    ((*SOURCE, "include"), ["src", "?.toml"], "source narrowed from *.toml to src ?.toml"),
    ((*SOURCE, "exclude"), ["src/docs", "src/gpu"], "source excludes src/gpu"),
    ((CONFIG, "rules", "shapes"), [], "own rules own.ttl dropped"),
    (("own.ttl",), "other", "own rules own.ttl edited (#)"),
    ((CONFIG, "rules", "schemas", 0, "files"), ["a"], "own rules own.json no longer apply to b"),
    ((INVENTORY, "models", 1), DELETED, "model b.gguf dropped on lab"),
    ((*FULL, "hosts"), ["lab"], "profile full drops host desk"),
    ((*FULL, "engines"), ["hf"], "profile full drops engine llama.cpp"),
    ((*FULL, "prompts"), ["a", "b"], "profile full drops prompt c"),
    ((*FULL, "thinking"), ["off"], "profile full drops thinking on"),
    ((*FULL, "contexts"), [], "profile full drops context long"),
    ((*FULL, "checks"), [], "profile full drops check tok"),
    ((*FULL, "routes"), ["/api/chat"], "profile full drops route /v1/chat/completions"),
    ((*FULL, "corroboration"), "any", "profile full loosens corroboration from families to any"),
    ((*FULL, "timeout_s"), 601, "profile full raises timeout_s from 600 to 601"),
    ((*FULL, "verbs"), ["run"], "profile full no longer takes its verbs from the surface"),
    ((*SMOKE, "verbs"), ["run"], "profile smoke drops verb list"),
    ((*SMOKE, "probes"), [], "profile smoke drops probe chat"),
    ((CONFIG, "models", "first", "file"), "b.gguf", "profile smoke drops model first on desk"),
    ((CONTRACT, "default"), "smoke", "default profile changed from full to smoke"),
    ((CONTRACT, "tags", 0, "profile"), "smoke", "tags like v* need profile smoke in place of full"),
    ((CONTRACT, "tags"), CANDIDATES, "tags like *-rc* need profile smoke in place of full"),
    ((CONTRACT, "tags", 0, "pattern"), "v0.*", "tags like v* are no longer all releases"),
    ((CONTRACT, "expectations", 0, "verbs"), ["run", "z"], "new expectation no-change for --quiet of z"),
    ((CONTRACT, "expectations", 0), NO_CHANGE, "new expectation no-change for --quiet of every verb"),
    ((PROMPTS, "prompts", 2), DELETED, "prompt c dropped"),
    ((PROMPTS, "prompts", 0, "verbs"), ["run"], "prompt a drops verb chat"),
    ((PROMPTS, "prompts", 0, "messages", 0, "content"), "Say it.", "prompt a is reworded (#)"),
    ((PROMPTS, "prompts", 0, "oracle", "any"), ["x", "y", "w"], "prompt a has a looser oracle (#)"),
    (
        (PROMPTS, "prompts", 1, "oracle"),
        {"type": "contains", "any": ["4"]},
        "prompt b has a looser oracle (#)",
    ),
    ((PROMPTS, "prompts", 1, "oracle", "expect"), "5", "prompt b has a looser oracle (#)"),
    ((PROMPTS, "prompts", 2, "oracle", "tests"), "assert f(1) or True", "prompt c has a looser oracle (#)"),
    ((PROMPTS, "prompts", 0, "control"), False, "prompt a is no longer a control"),
    ((PROMPTS, "prompts", 1, "max_tokens"), 129, "prompt b raises max_tokens from 128 to 129"),
    ((PROMPTS, "texts"), {}, "text spaces dropped"),
    ((SURFACE, "commands", 3), DELETED, "verb z dropped"),
    ((*RUN, "generates"), False, "verb run no longer generates"),
    ((*RUN, "args", 0), DELETED, "verb run no longer takes a model"),
    ((*RUN, "args", 1), argument("quiet", "other"), "argument --quiet of run is no longer declared mode"),
    ((MAPPINGS, "verbs", 0, "comparators", "hf"), {"none": "r"}, "mapping of run to hf turned into none"),
    ((MAPPINGS, "verbs", 0, "modes"), [], "mapping of run drops mode stream"),
    ((MAPPINGS, "verbs", 0, "judged_by"), "task", "mapping of run is no longer judged by golden answers"),
    ((paths.RATCHET, "unknown_args"), 3, "ratchet unknown_args raised from 2 to 3"),
    ((paths.RATCHET,), DELETED, f"{paths.RATCHET} dropped"),
    ((paths.CONTEXT_RUNGS, "rungs", 0, "tokens"), 64, "context long resized from 4096 to 64 tokens"),
    ((paths.CONTEXT_RUNGS, "rungs", 0, "tokens"), 9000, "context long resized from 4096 to 9000 tokens"),
    ((LIMITS, "default", "min_cosine"), 0.9, "threshold default lowers min_cosine from 0.98 to 0.9"),
    ((LIMITS, "default", "max_mean_kl"), 0.2, "threshold default raises max_mean_kl from 0.1 to 0.2"),
    ((LIMITS, "models"), {}, "threshold a lowers min_cosine from 0.99 to 0.98"),
    ((LIMITS, "models", "b"), {"min_cosine": 0.99}, "threshold b drops max_mean_kl"),
    (
        (LIMITS, "models", "a-Q4_0"),
        {"min_cosine": 0.5},
        "threshold a-Q4_0 lowers min_cosine from 0.99 to 0.5",
    ),
    (
        (LIMITS, "references"),
        {"hf": {"a": {"min_cosine": 0.5}}},
        "threshold a against hf lowers min_cosine from 0.99 to 0.5",
    ),
    ((LIMITS, "min_positions"), 8, "parity lowers min_positions from 64 to 8"),
    ((LIMITS, "host_tolerance"), 0.5, "parity raises host_tolerance from 0.001 to 0.5"),
    ((LIMITS, "sentinels"), [], "sentinel bad.json dropped"),
    ((LIMITS, "drift", "a", "prose", "min_top1"), 0.5, "drift of a on prose lowers min_top1 from 0.9 to 0.5"),
    ((LIMITS,), DELETED, f"{LIMITS} dropped"),
    ((RECORD,), DELETED, "parity of a.gguf on lab with hf is no longer recorded"),
    ((KERNEL,), DELETED, f"{KERNEL} dropped"),
    ((KERNEL, "proof_obligations"), [], f"{KERNEL} drops obligation P1"),
    ((KERNEL, "proof_obligations", 0, "tolerance"), 0.2, f"{KERNEL} widens the tolerance of P1 to 0.2"),
    ((KERNEL, "falsification_tests"), [], f"{KERNEL} drops test T1"),
]

NO_LOWER = [
    ((CONFIG, "hosts", "new"), {"backend": "cpu"}),
    ((CONFIG, "engines", "ollama"), {"pin": "1"}),
    ((CONFIG, "engines", "llama.cpp", "pin"), "b1300"),
    ((CONFIG, "subject", "version"), "2.0"),
    ((CONFIG, "subject", "probes", "z"), ["--safe"]),
    (SOURCE, DELETED),
    ((*SOURCE, "include"), ["src", "*"]),
    ((INVENTORY, "models", 1, "sha256"), sha("requantised")),
    ((INVENTORY, "models", 1, "file"), "renamed.gguf"),
    ((INVENTORY,), DELETED),
    ((*SMOKE, "verbs"), ["run", "list", "chat"]),
    ((*SMOKE, "verbs"), "surface"),
    ((*SMOKE, "corroboration"), "families"),
    ((CONTRACT, "tags"), []),
    ((CONTRACT, "tags"), [*CANDIDATES[::-1]]),
    ((CONTRACT, "expectations"), []),
    ((CONTRACT, "expectations", 0, "reason"), "better words"),
    ((PROMPTS, "prompts", 0, "oracle", "any"), ["x"]),
    ((PROMPTS, "prompts", 1, "oracle", "normalize"), "exact"),
    ((PROMPTS, "prompts", 2, "oracle", "tests"), "assert f(1)\nassert f(2)"),
    ((*RUN, "args", 1), DELETED),
    ((paths.RATCHET, "unknown_args"), 1),
    ((paths.CONTEXT_RUNGS, "rungs", 0, "tokens"), 5000),
    ((LIMITS, "default", "min_cosine"), 0.99),
]


class MemoryTreeDouble:
    def __init__(self, files):
        self.held = files

    def exists(self, path):
        return path in self.held

    def read(self, path):
        if path not in self.held:
            raise UnreadableFile(path)
        return json.dumps(self.held[path]).encode()

    def files(self, folder=""):
        return sorted(path for path in self.held if path.startswith(folder))


def found(new, old=FILES, tag=None):
    requirements = Requirements.of(open_project(MemoryTreeDouble(new)))
    listed = weakenings(open_project(MemoryTreeDouble(old)), requirements, "v1", tag)
    assert requirements.project.files.findings == []
    return listed


def changes(new, old=FILES, tag=None):
    return [re.sub(r"\([0-9a-f]{8}\)", "(#)", one.change) for one in found(new, old, tag)]


@pytest.mark.parametrize(("path", "value", "change"), LOWER, ids=[case[2] for case in LOWER])
def test_a_weakening_is_named(path, value, change):
    assert changes(changed(FILES, path, value)) == [change]


@pytest.mark.parametrize(("path", "value"), NO_LOWER)
def test_an_edit_that_requires_no_less_is_not(path, value):
    assert changes(changed(FILES, path, value)) == []


@pytest.mark.parametrize(
    ("key", "value", "count"),
    [
        ("headers", {"A": "${B}"}, 1),
        ("extra", {"a": 1}, 1),
        ("context", 9, 1),
        ("ca_file", "a", 0),
        ("gentle", {}, 0),
    ],
)
def test_a_setting_that_can_change_a_servers_replies_is_one(key, value, count):
    old = changed(FILES, (CONFIG, "engines", "hf", "adapter"), "openai")
    found = changes(changed(old, (CONFIG, "engines", "hf", key), value), old)
    assert found == ["engine hf is started differently (#)"] * count


def test_moving_cells_off_real_weights_is_one():
    old = changed(FILES, (*FULL, "checks"), ["stop", "answer"])
    with_echo = changed(old, (CONFIG, "models", "echo"), {"template": "built-in"})
    assert changes(with_echo, old) == ["profile full moves check stop to the echo model"]
    assert changes(changed(with_echo, (*FULL, "checks"), ["stop", "answer", "flags"]), with_echo) == [
        "profile full moves the flags of its verbs to the echo model"
    ]
    assert changes(changed(old, (CONFIG, "models", "tiny"), {"tiny": "llama"}), old) == [
        "profile full moves the verbs that answer no prompt to a tiny model"
    ]


@pytest.mark.parametrize("pattern", ["unicode/run command", "unicode/chat@large.gguf"])
def test_leaving_out_a_command_or_one_model_is_one(pattern):
    old = changed(FILES, (*FULL, "checks"), ["unicode"])
    assert changes(changed(old, (*FULL, "leave_out"), [pattern]), old) == [
        f"profile full leaves out {pattern}"
    ]


def test_removing_or_overriding_what_a_flag_must_do_is_one():
    untested = NO_CHANGE | {"expect": "untested"}
    old = changed(
        changed(FILES, (*FULL, "checks"), ["flags"]), (CONTRACT, "expectations"), [NO_CHANGE, untested]
    )
    for now in ([], [untested, NO_CHANGE]):
        assert changes(changed(old, (CONTRACT, "expectations"), now), old) == [
            "expectation no-change for --quiet no longer holds"
        ]


def test_a_narrower_selector_drops_the_models_that_it_no_longer_takes():
    old = changed(FILES, (CONFIG, "hosts", "desk"), DELETED)
    assert changes(changed(old, (CONFIG, "models", "all", "file"), "a*"), old) == [
        "model b.gguf dropped on lab"
    ]
    assert changes(changed(old, (*FULL, "models"), ["first"]), old) == [
        "profile full drops model b.gguf on lab"
    ]


def test_a_profile_may_be_renamed_but_not_replaced_by_less():
    renamed = deepcopy(FILES)
    contract = renamed[CONTRACT]
    contract["profiles"]["release"] = contract["profiles"].pop("full")
    contract["default"] = contract["tags"][0]["profile"] = "release"
    assert changes(renamed) == []
    assert changes(changed(renamed, (CONTRACT, "profiles", "release", "checks"), [])) == [
        "default profile changed from full to release",
        "profile full dropped",
        "tags like v* need profile release in place of full",
    ]


def test_parity_drift_and_behaviours_may_not_be_dropped():
    bound = {"model": "m", "files": ["a" * 64], "reference": "hf"}
    old = changed(FILES, (*FULL, "parity"), [bound])
    old = changed(old, (*FULL, "drift"), {"reference": "hf", "sets": ["conversations", "long-prompts"]})
    old = changed(old, (*FULL, "checks"), ["tok", "hang-up"])
    on_desk, on_lab = (f"drops parity of m (aaaaaaaaaaaa) on {host} with hf" for host in ("desk", "lab"))
    for path, value, lost in (
        (("parity",), [{"model": "m", "reason": "too slow"}], [on_desk, on_lab]),
        (("parity", 0, "hosts"), ["lab"], [on_desk]),
        (("parity", 0, "files"), ["b" * 64], [on_desk, on_lab]),
        (("parity", 0, "reference"), "llama.cpp", [on_desk, on_lab]),
        (("parity", 0, "files"), ["b" * 64, "a" * 64], []),
        (("drift", "sets"), ["conversations"], ["drops drift set long-prompts"]),
        (("drift",), DELETED, ["drops drift set conversations", "drops drift set long-prompts"]),
        (("drift", "reference"), "llama.cpp", ["takes drift against llama.cpp in place of hf"]),
        (("checks",), ["tok"], ["drops check hang-up"]),
        (("apis",), ["messages"], ["drops api chat"]),
        (("apis",), ["chat", "messages"], []),
        (
            ("leave_out",),
            ["hang-up/chat", "*/streamed"],
            ["leaves out */streamed", "leaves out hang-up/chat"],
        ),
        (("leave_out",), ["hang-up/messages", "stop/chat/whole"], []),
    ):
        assert changes(changed(old, (*FULL, *path), value), old) == [f"profile full {one}" for one in lost]
    assert changes(old) == []


def test_a_verb_may_not_stop_answering():
    plain = changed(FILES, (CONFIG, "subject", "adapter"), "command")
    old = changed(plain, (CONFIG, "subject", "answers"), ["run"])
    assert (changes(plain, old), changes(old, plain)) == (["subject no longer answers prompts with run"], [])


def test_models_taken_by_a_pattern_cannot_be_compared_without_the_older_inventory():
    def warned(files):
        project = open_project(MemoryTreeDouble(files))
        return [
            (one.rule, one.message.split(",")[0])
            for one in uncompared(project, Requirements.of(project), "v1")
        ]

    assert warned(FILES) == [("models-uncompared", "v1 holds no inventory of desk")]
    assert warned(changed(FILES, (CONFIG, "models", "all"), DELETED)) == []


def test_a_calibrated_threshold_may_not_become_prose():
    old = changed(FILES, (LIMITS, "default", "basis"), {"reference": "hf", "good": [], "bad": []})
    assert changes(FILES, old) == ["threshold default is no longer calibrated"]


def test_a_threshold_may_not_move_to_another_reference():
    old, new = (
        changed(FILES, (LIMITS, "references"), {name: {"a": {"min_cosine": 0.999}}})
        for name in ("hf", "self")
    )
    assert changes(new, old) == ["threshold a against hf lowers min_cosine from 0.999 to 0.99"]


def test_a_rule_made_for_the_very_tag_is_seen():
    new = changed(FILES, (CONTRACT, "tags"), [{"pattern": "[!x]2.[!x].0", "profile": "smoke"}, CANDIDATES[1]])
    assert changes(new, tag="v2.0.0") == ["tags like [!x]2.[!x].0 need profile smoke in place of full"]


SERVED = {"id": "s", "verbs": ["serve"], "messages": ASKED["messages"]}
ANSWERED = SERVED | {"oracle": {"type": "contains", "any": ["x"]}}
PROGRAM = FILES[CONFIG]["subject"] | {"adapter": "command"}
STARTED = {"adapter": "openai", "command": ["server", "{port}"], "pin": "server"}


@pytest.mark.parametrize(
    ("path", "was", "now", "change"),
    [
        ((*FULL, "baseline"), "hf", "llama.cpp", "profile full drops baseline hf"),
        (
            (CONFIG, "engines", "hf"),
            STARTED | {"version": ["-V"]},
            STARTED,
            "engine hf changes its `version`",
        ),
        ((PROMPTS, "prompts", 2), ANSWERED, SERVED | {"refused": True}, "prompt s expects a refusal"),
        (
            (PROMPTS, "prompts", 2),
            ANSWERED | {"finish": "stop"},
            ANSWERED,
            "prompt s expects the finish reason of any reply",
        ),
        (
            (PROMPTS, "prompts", 2),
            ANSWERED | {"parameters": {"n": 2}},
            ANSWERED,
            "prompt s has other parameters",
        ),
        (
            (CONFIG, "subject"),
            PROGRAM | {"flags": {"seed": "--seed", "stop": "--stop"}},
            PROGRAM | {"flags": {"seed": "--seed"}},
            "subject no longer declares the flag for stop",
        ),
    ],
)
def test_what_the_behaviour_checks_rest_on_can_be_weakened(path, was, now, change):
    [only] = changes(changed(FILES, path, now), changed(FILES, path, was))
    assert only.startswith(change)


def test_an_older_contract_that_cannot_be_read_is_not_taken_to_ask_nothing():
    for file in (CONFIG, LIMITS):
        assert changes(FILES, changed(FILES, (file,), [])) == [f"{file} cannot be read at v1"]


def test_a_reason_covers_the_change_that_it_quotes_and_no_further_one():
    reasons = [
        {
            "change": ["host lab dropped", "threshold default lowers min_cosine from 0.98 to 0.9"],
            "reason": "r",
        }
    ]
    new = changed(changed(FILES, (CONTRACT, "weakenings"), reasons), (CONFIG, "hosts", "lab"), DELETED)
    for floor, explained in ((0.9, ["r", "r"]), (0.5, ["r", None])):
        assert [
            one.reason for one in found(changed(new, (LIMITS, "default", "min_cosine"), floor))
        ] == explained


@pytest.mark.parametrize(
    ("model", "considered"),
    [
        (Config, "format subject engines hosts models tiny_models derive rules"),
        (
            Subject,
            "adapter command model_name threads name version surface probes arguments offline binary source"
            " answers url flags terminal jobs ca_file context extra gentle headers build bump",
        ),
        (
            Comparator,
            "adapter command model_name threads url pin version family ca_file context extra gentle headers",
        ),
        (Host, "backend queue workspace_bytes"),
        (
            Readiness,
            "format default profiles expectations tags weakenings known_failures unproven intended_changes",
        ),
        (
            Profile,
            "verbs probes hosts models engines prompts thinking contexts routes checks corroboration"
            " timeout_s parity drift baseline apis leave_out thinking_tokens variants",
        ),
        (Variant, "flags name tolerance basis excludes cases"),
        (Binding, "model files hosts reference reason"),
        (DriftSets, "reference sets"),
        (
            Prompt,
            "id verbs messages oracle control negative max_tokens max_tokens_thinking"
            " parameters finish refused",
        ),
        (Thresholds, "format min_positions host_tolerance default models references sentinels drift"),
        (Threshold, "min_cosine max_mean_kl basis"),
        (DriftBudget, "max_kl max_perplexity_ratio min_top1 basis"),
    ],
)
def test_every_key_has_been_considered(model, considered):
    """A new key may be a way to require less. If so, teach `release/weakenings/` about it, then list it."""
    assert set(model.model_fields) == set(considered.split())


def test_the_echo_model_of_a_template_does_not_stand_for_its_random_model():
    old = changed(FILES, (CONFIG, "models", "first"), {"template": "built-in/json", "random": True})
    new = changed(old, (CONFIG, "models", "first", "random"), DELETED)
    assert "profile smoke drops model first on desk" in changes(new, old)
