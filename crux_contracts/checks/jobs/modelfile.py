from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from crux_contracts.checks.jobs.reading import Reading, as_number, option, with_field
from crux_contracts.plugin import RIGHT, Attempt, Case, JobTarget, Observation, Outcome, quoted, wrong


class Sample(NamedTuple):
    """A Modelfile after its FROM line, and what ollama 0.24.0 reads in it. A test asks the real one."""

    text: str
    read: dict[str, Any]


SAMPLES = {
    "plain": Sample(
        "# The ferry's helper\n"
        "PARAMETER temperature 0.25\n"
        "parameter num_ctx 2048\n"
        'TEMPLATE """{{ .System }}\nUser: {{ .Prompt }}\nAssistant:"""\n'
        'SYSTEM """You sell tickets.\n# This line is no comment."""\n'
        "MESSAGE user Is the ferry late?\n"
        "MESSAGE assistant No, it leaves at noon.\n",
        {
            "parameters": {"temperature": [0.25], "num_ctx": [2048]},
            "template": "{{ .System }}\nUser: {{ .Prompt }}\nAssistant:",
            "system": "You sell tickets.\n# This line is no comment.",
            "messages": [
                {"role": "user", "content": "Is the ferry late?"},
                {"role": "assistant", "content": "No, it leaves at noon."},
            ],
        },
    ),
    "stops": Sample("PARAMETER stop END\nPARAMETER stop DONE\n", {"parameters": {"stop": ["END", "DONE"]}}),
    "quotes": Sample('SYSTEM "You sell tickets."\n', {"system": "You sell tickets."}),
}
_FROM = "ferry"


class Modelfile(Reading):
    """The verb reads a Modelfile as ollama does.

    The job reads `from`, `system`, `template`, `parameters` and `messages`. The three cells are a `plain`
    file, one with two `stops`, and one with a value in `quotes`.
    """

    jobs = ("modelfile",)
    may_lack = ("system", "template", "parameters", "messages")

    @property
    def takes_model(self) -> bool:
        return False

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        return [
            self.case(target, name, f"FROM {_FROM}\n{one.text}", sample=name) for name, one in SAMPLES.items()
        ]

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        owed = {"from": _FROM, **SAMPLES[option(attempt.request, "sample")].read}
        for name, value in printed.items():
            if (_parameters(value) if name == "parameters" else value or None) != owed.get(name):
                said, read = quoted(str(value), 160), quoted(str(owed.get(name, "")), 160)
                return wrong(f"it reads `{name}` as {said}, and ollama as {read}")
        return RIGHT

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {"wrong-system": with_field(good, system="You sell fish.")}


def _parameters(printed: Any) -> object:
    """Each as a list, with numbers for the text that spells one."""
    if not isinstance(printed, dict):
        return printed or None
    listed = {name: value if isinstance(value, list) else [value] for name, value in printed.items()}
    return {name: [as_number(one) or one for one in values] for name, values in listed.items()} or None
