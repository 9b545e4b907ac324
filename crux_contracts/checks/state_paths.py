"""The ways by which `state` brings a prompt to a server. checks/state_models.py explains their letters."""

from crux_contracts.checks.hang_up import TOO_QUICK
from crux_contracts.checks.repeat import LEFT_BEHIND
from crux_contracts.checks.round_trip import SLOTS
from crux_contracts.checks.shared import stated_context
from crux_contracts.checks.state_models import Prompt
from crux_contracts.checks.state_trial import Trial
from crux_contracts.plugin import FEATURES, Json, Reply, Settled

_PAST_THE_SIZE = 48
"""A cached start of the template moves the end of each batch by its length."""
_CHEAP_SIZE = 512
_INVALID: tuple[Json, ...] = (
    {"temperature": "hot"},
    {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "a", "schema": {"type": "none such"}},
        }
    },
    {"grammar": "root ::= ("},  # llama.cpp finds this one out only after it has chosen a slot.
)
_OTHER_SETTINGS: Json = LEFT_BEHIND | {"stop": ["d", "e", "o", "y"], "temperature": 1.0}
_RARER_SETTINGS: Json = {"logit_bias": {"113": 100}, "response_format": {"type": "json_object"}}


def same_start(trial: Trial) -> None:
    start = trial.letters("start")
    first = f"{start}1{trial.letters('end', 4)}"
    trial.start(first)
    trial.ask(first, "on the same prompt again")
    trial.ask(f"{start}2{trial.letters('other', 7)}", "after a prompt with the same start")
    if trial.model.is_small:
        trial.ask(f"{start}2{trial.letters('other', 40)}", "after a prompt that is a part of this one")
        trial.ask(f"{start}2", "after a prompt of which this one is a part")
        trial.ask(f"{start[: len(start) // 2]}3", "after a longer prompt with the same start")


def same_end(trial: Trial) -> None:
    end = trial.letters("end")
    trial.start(f"1{trial.letters(1, 8)}{end}")
    trial.ask(f"2{trial.letters(2, 8)}{end}", "after a prompt with the same end")
    if trial.model.is_small:
        trial.ask(f"3{trial.letters(3, 5)}{end}", "after a longer prompt with the same end")


def one_token(trial: Trial) -> None:
    text = trial.letters("text")
    places = {"start": 0} | ({"middle": len(text) // 2, "end": len(text) - 1} if trial.model.is_small else {})
    for where, at in places.items():
        trial.start(f"{text[:at]}1{text[at + 1 :]}")
        trial.ask(f"{text[:at]}2{text[at + 1 :]}", f"after a prompt that differs in one token at its {where}")


def cut_middle(trial: Trial) -> None:
    """A server may move the rest of its cache up, which is exact for a model of one layer."""
    start, end = trial.letters("start", 40), f"{trial.letters('end', 40)}1"
    trial.start(start + trial.letters("middle", 77) + end)
    trial.may_shift = True
    trial.ask(start + end, "after the same prompt with more in its middle")


def many_turns(count: int, trial: Trial) -> None:
    prompt: Prompt = (f"{trial.letters(0, 9)}1",)
    for number in range(2, count + 1):
        reply = trial.ask(prompt, f"in turn {number - 1}") if number > 2 else trial.start(prompt)
        turn = trial.letters(number, 3 * number) + str(number % 10) * trial.model.is_small
        prompt += (trial.said(prompt, reply), turn)
    trial.ask(prompt, f"in turn {count}")
    if trial.model.is_small:
        trial.ask((*prompt[:2], f"{prompt[2]}0"), "on going back to an earlier turn")
    trial.ask((prompt[0].replace("1", "0"), *prompt[1:]), "after a change to the first turn")


def penalties(trial: Trial) -> None:
    """A server that penalises the prompt's tokens must count those from its cache too."""
    prompt = (f"{trial.letters('start')}1", "bdfhjlnprtvxzyo", "2")
    trial.ask(prompt, "with a penalty", presence_penalty=2)
    trial.ask(prompt, "with a penalty, on the same prompt again", presence_penalty=2)
    trial.ask((*prompt[:2], "3"), "with a penalty, after a prompt with the same start", presence_penalty=2)


def batch(trial: Trial) -> None:
    """The first keeps the server busy until the rest have come. They are more than it has slots."""
    start, size = trial.letters("start"), trial.model.filler
    prompts = [
        f"1{trial.letters('long', (3 if trial.model.is_small else 2) * size)}",
        f"{start}2",
        f"{start}3",
    ]
    trial.start(prompts[1])
    if trial.model.is_small:
        prompts += [f"{start}2", f"4{trial.letters(4, 3)}", f"5{trial.letters(5, 70)}"]
    trial.together(prompts, "beside other requests")
    if trial.model.is_small:
        trial.together(prompts, "beside other requests, on the same prompts again")


def choices(trial: Trial) -> None:
    start, count = trial.letters("start"), 3 if trial.model.is_small else 2
    trial.start(f"{start}0")
    prompts = {f"{start}1": "a prompt that is partly cached", f"2{start}": "a new prompt"}
    for turn, when in list(prompts.items())[: 1 + trial.model.is_small]:
        ask_for_choices(trial, turn, f"in one of {count} choices for {when}", count)
    if trial.model.is_small:
        trial.together([f"2{start}{digit}" for digit in "345"], "after a request for several choices")


def ask_for_choices(trial: Trial, prompt: str | Prompt, when: str, count: int) -> Reply:
    """vLLM refuses several choices at temperature 0, and at this one only a near tie goes another way."""
    reply = trial.ask(prompt, when, n=count, temperature=0.01)
    if len(reply.choices) != count:
        raise Settled(reply.unsupported(f"`n` is {count}, and the reply has {len(reply.choices)} choices"))
    return reply


def after_cancel(trial: Trial) -> None:
    start, when = trial.letters("start"), "after a client left in the middle of a stream"
    first = trial.start(f"{start}1")
    has_left = [trial.leave(f"{start}{digit}") for digit in ("234" if trial.model.is_small else "2")]
    if not (any(has_left) or any(trial.leave(f"{start}2") for _ in range(2))):
        raise Settled(first.cannot_tell(TOO_QUICK))
    trial.ask(f"{start}2", when)
    # Nothing says when the server notices, or in which slot the next request lands.
    trial.together(
        [f"{start}{digit}" for digit in range(1, 1 + (SLOTS if trial.model.is_small else 2))], when
    )


def after_error(trial: Trial) -> None:
    start, when = trial.letters("start"), "after a request that failed"
    first = trial.start(f"{start}1")
    statuses = []
    for invalid in filter(None, (_of_the_api(trial, one) for one in _INVALID)):
        statuses.append(trial.disturb(f"{start}2", settings=invalid).status)
        if trial.model.is_small:
            trial.ask(f"{start}2", when)
            trial.ask(f"{start}1", when)
    # A server may cut such a prompt and read it, which costs little only on the echo model.
    if not trial.model.needs_reference and (size := stated_context(trial.client)):
        statuses.append(trial.disturb(f"{start}2", " x" * min(size // 2, 1 << 14)).status)
    if set(statuses) == {200}:
        raise Settled(first.not_applicable("the server answered each invalid request"))
    trial.ask(f"{start}2", when)


def after_eviction(others: int, trial: Trial) -> None:
    """The others push it out of its slot, and perhaps into the host's memory, from which it comes back."""
    start, when = trial.letters("start"), f"after {others} other conversations"
    trial.start(f"1{start}")
    trial.elsewhere(others)
    trial.ask(f"1{start}{trial.letters('more', 4)}", when)
    trial.ask(f"2{start}", when)


def after_another(trial: Trial) -> None:
    """A real model gets them in one request, without the two that a server is likeliest to refuse."""
    start, common = trial.letters("start"), _of_the_api(trial, _OTHER_SETTINGS)
    each = [{name: value} for name, value in (common | _of_the_api(trial, _RARER_SETTINGS)).items()]
    first, statuses = trial.start(f"{start}1"), []
    for settings in each if trial.model.is_small else [common]:
        statuses.append(trial.disturb(f"{start}2", settings=settings).status)
        trial.ask(f"{start}3", f"after a request with {', '.join(f'`{name}`' for name in settings)}")
    if 200 not in statuses:
        raise Settled(first.not_applicable("the server answered no request with other settings"))


def length(size: int, trial: Trial) -> None:
    """Prompts that part from the cached one on both sides of token `size`, or that end there."""
    before, after = trial.model.around()
    at = size * -(-(before + after + 4) // size) - before
    text = trial.letters("text", at + _PAST_THE_SIZE)
    is_cheap = not trial.model.needs_reference or (trial.model.is_small and size <= _CHEAP_SIZE)
    if not is_cheap:
        trial.prime(f"{text[: at // 2]}0")
    for digit, step in enumerate((1, 0, -1) if is_cheap else (0,), 1):
        when = (
            f"with a digit as token {before + at + step + 1}" if trial.model.is_small else "on a long prompt"
        )
        trial.ask(f"{text[: at + step]}{digit}{text[at + step + 1 :]}", when)
    if trial.model.has_spellings:
        for digit, step in enumerate((1, 0, -1) if is_cheap else (1,), 4):
            trial.ask(
                f"{text[: at - after + step - 1]}{digit}", f"on a prompt of {before + at + step} tokens"
            )
    trial.ask(f"{text[:8]}7", "on going back to the start of a long prompt")


def _of_the_api(trial: Trial, parameters: Json) -> Json:
    lacking = FEATURES - trial.client.api.features
    return {name: value for name, value in parameters.items() if name not in lacking}
