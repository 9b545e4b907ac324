"""`images` on test doubles that live in this process, and the plumbing of `{mmproj}`."""

import base64
import hashlib
import json

import pytest

from crux_contracts.apis.registry import api_named
from crux_contracts.checks.images import Images
from crux_contracts.checks.images_shared import messages_of
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.pictures import SQUARES, picture
from crux_contracts.echo.vocabulary import ALIASES, in_bytes
from crux_contracts.measure.model_files import find_models
from crux_contracts.model.check import CASE, ECHO, Attempt, EchoTarget, Target
from crux_contracts.model.observation import Exchange
from crux_contracts.model.placeholders import with_projector
from crux_contracts.report.exchange import start_command
from crux_contracts.setup import targets
from crux_contracts.setup.check_images import unseen_images
from tests.support.echo import ours
from tests.support.measuring import tiny_gguf

LETTERS = {base64.b64encode(picture(name)).decode(): letters for name, letters in SQUARES.items()}


class Double:
    """A server of the chat API. Its model is an echo, or else says what a hash of its prompt decides."""

    def __init__(self, fault, request):
        self.fault, self.is_echo, self.first = fault, "echo" in request.options[CASE], None
        self.sees = request.with_projector
        self.memo, self.count, self.bodies = {ECHO: MODEL}, 0, []

    def send(self, calls):
        [call] = calls
        status, body = self.answer(call.path, call.body)
        seen = {"status": status, "body": json.dumps(body) if body else "", "sent": [json.dumps(call.body)]}
        return [Exchange(call=call.digest(), path=call.path, **seen)]

    def answer(self, path, body):
        if path == "/props" and self.fault == "says-text-only":
            return 200, {"modalities": {"vision": False}}
        if path != "/v1/chat/completions":
            return 404, {}
        try:
            messages = [one | {"content": self.text_of(one["content"])} for one in body["messages"]]
        except LookupError:
            said = None if self.fault == "no-message" else {"error": "no image"}
            return 500 if self.fault == "error-500" else 400, said
        if self.fault == "refuses-everything":
            return 400, {"error": "no"}
        prompt = MODEL.prompt({"messages": messages})
        self.bodies.append(body)
        return 200, self.echoed(prompt, body) if self.is_echo else self.hashed(prompt)

    def text_of(self, parts):
        if isinstance(parts, str):
            return parts
        images = [one for one in parts if "text" not in one]
        texts = [one for one in parts if "text" in one]
        in_reverse = iter(images[::-1])
        changed = {
            "dropped": texts,
            "moved-first": images + texts,
            "reversed": [one if "text" in one else next(in_reverse) for one in parts],
            "last-only": [one for one in parts if "text" in one or one is images[-1]],
            "doubled": images + parts,
        }
        return "".join(one.get("text") or self.seen(one) for one in changed.get(self.fault, parts))

    def seen(self, part):
        kind, _, data = part["image_url"]["url"].partition(";base64,")
        if (
            not self.sees
            or self.fault in ("blind", "error-500")
            or (self.fault == "no-gif" and "gif" in kind)
        ):
            raise LookupError
        self.first = self.first or data
        letters = LETTERS[self.first if self.fault == "stale-cache" else data]
        changed = {
            "transposed": "".join(letters[at] for at in (0, 2, 1, 3)),
            "start-token": "<s>" + letters,
            "as-base64": data,
            "all-black": "KKKK",
        }
        return changed.get(self.fault, letters)

    def echoed(self, prompt, body):
        usage = {"prompt_tokens": MODEL.vocabulary.count(prompt)}
        return {"choices": [{"message": {"content": in_bytes(ALIASES.sub("", prompt))}}], "usage": usage}

    def hashed(self, prompt):
        self.count += 1
        varies = self.fault in ("unsteady", "hosted")
        digest = hashlib.sha256((prompt + str(self.count) * varies).encode()).digest()
        if self.fault == "noisy":
            digest = bytes([self.count * 3] * 2)
        if self.fault == "all-black":  # What is not from the cache is rounded otherwise.
            digest = bytes([3 * (self.bodies.count(self.bodies[-1]) > 1)] * 2)
        word = f"w{digest[0]}" if varies or self.fault in ("no-logprobs", "as-base64") else "Red"
        top = [{"token": word, "logprob": -0.01}, {"token": "Blue", "logprob": -5 - digest[1] / 50}]
        listed = {"content": [top[0] | {"top_logprobs": top}]}
        logprobs = None if self.fault in ("no-logprobs", "hosted") else listed
        return {"choices": [{"message": {"content": word}, "logprobs": logprobs, "finish_reason": "stop"}]}


MODEL = echo_model(ours("xml"))


def requests(*, on_echo, takes_a_projector=True, apis=("chat",)):
    target = Target(
        "0" * 64, "cpu", ["off"], False, [], [], {}, apis=apis, takes_a_projector=takes_a_projector
    )
    cases = Images().echo_cases(target, EchoTarget("xml")) if on_echo else Images().cases(target)
    return {case.name.removeprefix("chat/"): case.request for case in cases}


def judged(request, seen):
    return Images().judge(Attempt(request, "server", seen, {}))


def outcomes(fault, *, on_echo):
    """Each is judged from what was stored."""
    asked = requests(on_echo=on_echo)
    return {name: judged(one, Images().drive(one, Double(fault, one))) for name, one in asked.items()}


def red(found):
    return {name: one.why for name, one in found.items() if one.measured and not one.correct}


@pytest.mark.parametrize(("on_echo", "fault"), [(True, None), (False, None), (False, "no-logprobs")])
def test_a_healthy_server_passes_each_case_and_none_of_its_counterexamples(on_echo, fault):
    for name, request in requests(on_echo=on_echo).items():
        seen = Images().drive(request, Double(fault, request))
        assert judged(request, seen).correct, (name, judged(request, seen).why)
        bad = [judged(request, one) for one in Images().counterexamples_of(request, seen).values()]
        assert bad
        assert not any(one.correct for one in bad), name
        assert fault or all(one.measured for one in bad), name


@pytest.mark.parametrize(
    ("fault", "case", "said", "spared"),
    [
        ("dropped", "refused", "got an answer, and not a 4xx", ""),
        ("dropped", "before", "does not reach the model", ""),
        ("error-500", "refused", "got status 500, and not a 4xx", ""),
        ("error-500", "jpeg", "with an image got status 500", ""),
        ("no-message", "cut-short", "with no message", "before"),
        ("refuses-everything", "refused", "a valid request got status 400", ""),
        ("blind", "before", "though it has a projector", "refused"),
        ("moved-first", "between", "out of its place", "before"),
        ("moved-first", "after", "out of its place", "two"),
        ("reversed", "two", "out of its place", "each-turn"),
        ("last-only", "twice", "sent 2 times reaches the model once", "between"),
        ("doubled", "before", "sent once reaches the model 2 times", "refused"),
        ("stale-cache", "cached", "after the same text with another image", "before"),
        ("transposed", "gif", "does not reach the model as it is", "refused"),
        ("start-token", "earlier-turn", "the start token comes again", "refused"),
    ],
)
def test_the_echo_model_names_a_fault(fault, case, said, spared):
    found = outcomes(fault, on_echo=True)
    assert said in red(found)[case]
    assert not spared or found[spared].correct


@pytest.mark.parametrize(
    ("fault", "case", "said"),
    [
        ("dropped", "before", "another image gives the same logprobs"),
        ("all-black", "between", "another image gives the same logprobs"),
        ("stale-cache", "earlier-turn", "another image gives the same logprobs"),
        ("moved-first", "moved", "in another place gives the same logprobs"),
        ("last-only", "first-of-two", "the same logprobs"),
        ("as-base64", "before", "in another encoding, the same image gave another reply"),
        ("unsteady", "before", "the same image gave another reply"),
        ("error-500", "before", "with an image got status 500"),
    ],
)
def test_a_real_model_names_a_fault(fault, case, said):
    assert said in red(outcomes(fault, on_echo=False))[case]


@pytest.mark.parametrize(
    ("fault", "obstacle"),
    [
        ("blind", "refused"),
        ("says-text-only", "not-applicable"),
        ("noisy", "cannot-tell"),
        ("hosted", "refused"),
    ],
)
def test_a_real_model_that_shows_nothing_neither_passes_nor_fails(fault, obstacle):
    assert {(one.measured, one.obstacle) for one in outcomes(fault, on_echo=False).values()} == {
        (False, obstacle)
    }


@pytest.mark.parametrize("on_echo", [True, False])
def test_an_encoding_may_be_refused(on_echo):
    unmet = {
        name: one.obstacle for name, one in outcomes("no-gif", on_echo=on_echo).items() if not one.correct
    }
    assert unmet == {"gif": "refused"}


def test_a_server_that_takes_no_projector_owes_only_the_refusal_and_ollama_no_image_after_text():
    apis = ("chat", "completions", "ollama")
    assert list(requests(on_echo=True, takes_a_projector=False, apis=apis)) == ["refused", "ollama/refused"]
    assert {"ollama/two", "ollama/between"} & requests(on_echo=True, apis=apis).keys() == {"ollama/two"}


def test_each_api_holds_the_images_bytes_in_its_own_shape():
    data, request = (
        base64.b64encode(picture("warm.jpeg")).decode(),
        {"messages": messages_of([["warm.jpeg", "Hi."]])},
    )
    [responses], [messages], [ollama] = (
        api_named(name).encode(request)[key]
        for name, key in (("responses", "input"), ("messages", "messages"), ("ollama", "messages"))
    )
    assert responses["content"] == [
        {"type": "input_image", "image_url": f"data:image/jpeg;base64,{data}", "detail": "auto"},
        {"type": "input_text", "text": "Hi."},
    ]
    assert messages["content"] == [
        {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}},
        {"type": "text", "text": "Hi."},
    ]
    assert ollama == {"role": "user", "content": "Hi.", "images": [data]}


def test_the_pictures_are_those_that_stored_receipts_hold():
    """If they must change, raise the check's `revision`."""
    digest = hashlib.sha256(b"".join(map(picture, sorted(SQUARES)))).hexdigest()
    assert (Images.revision, digest[:16]) == (1, "22866a94de3c4189")


@pytest.mark.parametrize(
    ("words", "without"),
    [
        (["serve", "--mmproj", "{mmproj}", "-t", "1"], ["serve", "-t", "1"]),
        (["serve", "--fast", "--mmproj={mmproj}"], ["serve", "--fast"]),
        (["env", "SIGHT={mmproj}", "serve"], ["env", "serve"]),
        (["serve", "{model}", "{mmproj}"], ["serve", "{model}"]),
        (["sh", "-c", "serve --mmproj '{mmproj}' -t 1"], ["sh", "-c", "serve  -t 1"]),
    ],
)
def test_the_placeholder_goes_with_its_flag_where_there_is_no_projector(words, without):
    assert with_projector(words, None) == without
    assert with_projector(words, "p.gguf") == [word.replace("{mmproj}", "p.gguf") for word in words]


def test_a_projector_is_a_side_file_of_its_model_and_no_model_itself(tmp_path):
    def listed():
        return {one.entry.file: one.entry.side_files for one in find_models([tmp_path], tmp_path)}

    (tmp_path / "a.gguf").write_bytes(tiny_gguf("a"))
    found = [listed()]
    for content in ("one", "another"):
        (tmp_path / "mmproj-a.gguf").write_bytes(tiny_gguf(content))
        found.append(listed())
    assert [list(one) for one in found] == [["a.gguf"]] * 3
    assert len({one["a.gguf"] for one in found}) == 3


def test_a_reports_command_names_the_projector_if_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mmproj-a.gguf").touch()
    words = ["serve", "{model}", "--mmproj", "{mmproj}"]
    assert start_command(words, "a.gguf") == "serve a.gguf --mmproj mmproj-a.gguf"
    assert start_command(words, "b.gguf") == "serve b.gguf"


@pytest.mark.parametrize(
    ("command", "weights", "said"),
    [
        ("s {model} {port}", None, "Add {mmproj}"),
        ("s {checkpoint} {port}", None, "with --weights"),
        ("s {model} {mmproj} {port}", "b.gguf", "no mmproj-b.gguf beside it"),
        ("s {model} {mmproj} {port}", "a.gguf", ""),
        ("s a.gguf {port}", None, ""),
    ],
)
def test_a_note_says_where_no_model_could_see(tmp_path, command, weights, said):
    for name in ("a.gguf", "mmproj-a.gguf", "b.gguf"):
        (tmp_path / name).touch()
    target = targets.Target.parse(targets.SUBJECT, command)
    notes = unseen_images(["images"], target, weights and tmp_path / weights)
    assert [said in one for one in notes] == [True] * bool(said)
