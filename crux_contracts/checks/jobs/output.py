from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from crux_contracts.checks.jobs.reading import option
from crux_contracts.plugin import (
    NEIGHBOUR,
    RIGHT,
    Attempt,
    Case,
    Change,
    Filled,
    JobCheck,
    JobTarget,
    Name,
    Observation,
    Outcome,
    Regex,
    Request,
    Shell,
    UserPattern,
    Words,
    glob_matches,
    judge_json,
    make_oracle,
    matching,
    model_layout,
    quoted,
    require_known_placeholders,
    with_found,
    without_escapes,
    wrong,
)

_FILES_SHOWN = 5


class Output(JobCheck):
    """Any `command` of the subject exits with 0, and writes or prints what the contract expects.

    Each glob of `files` must match a file that it wrote under `{scratch}`, and that is not empty. `pattern`
    must match somewhere in stdout. Under a `schema`, all of stdout is valid JSON. With `{model}` there is a
    cell for each model. To name the check twice for one verb, give each a `name`. It may change
    the model only with `in_place: true`.
    """

    command: Words
    name: Name | None = None
    files: list[Filled] = []
    pattern: Regex | None = None
    rules: dict[str, Any] | None = Field(None, alias="schema")
    in_place: bool = False

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        require_known_placeholders(self.command, ("model", "scratch"))
        if not (self.files or self.pattern or self.rules):
            raise ValueError("it expects nothing; give it `files`, `pattern` or `schema`")
        if self.pattern and UserPattern(self.pattern).search("") and UserPattern(self.pattern).search("?"):
            raise ValueError("`pattern` matches any output")
        if self.rules:
            make_oracle("json_schema", schema=self.rules)
        return self

    @property
    def label(self) -> str:
        return self.name or self.command[0].lstrip("-")

    @property
    def takes_model(self) -> bool:
        return any("{model}" in word for word in self.command)

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        return [
            target.case(
                self.command,
                self.label,
                keeps_stdout=bool(self.pattern or self.rules),
                files=[one.removeprefix("{scratch}/") for one in self.files],
            )
        ]

    def work(self, request: Request, shell: Shell) -> Observation:
        seen = shell.run(request.arguments)
        copies = (
            {
                shell.scratch / one.relative_to(shell.model.parent)
                for one in model_layout.whole_model(shell.model)
            }
            if request.model
            else set()
        )
        written = [
            path
            for file in sorted(shell.scratch.rglob("*"))
            if file.is_file() and file.stat().st_size and file not in copies and file.stem != NEIGHBOUR
            if not (path := file.relative_to(shell.scratch).as_posix()).startswith((".home/", ".tmp/"))
        ]
        text = without_escapes(seen.stdout or "") if option(request, "keeps_stdout") else None
        matches = [path for glob in option(request, "files") for path in matching([glob], written)[:1]]
        return seen.but(text=text, found={"files": list(dict.fromkeys([*matches, *written[:_FILES_SHOWN]]))})

    def judge_work(self, attempt: Attempt) -> Outcome:
        written: Any = (attempt.seen.found or {})["files"]
        text = attempt.seen.text or ""
        for pattern in self.files:
            if not any(glob_matches(pattern.removeprefix("{scratch}/"), path) for path in written):
                return wrong(f"it wrote no {pattern}, but {', '.join(written[:_FILES_SHOWN]) or 'nothing'}")
        if self.pattern and not UserPattern(self.pattern).search(text):
            return wrong(f"{quoted(text, 160)} does not match `{self.pattern}`")
        return judge_json(text, self.rules) if self.rules else RIGHT

    def allows(self, change: Change) -> bool:
        globs = (one.removeprefix("{scratch}/") for one in self.files)
        is_output = change["how"] == "added" and any(glob_matches(one, change["file"]) for one in globs)
        return is_output or (self.in_place and change["role"] == "input")

    def weaker_than(self, old: Self) -> bool:
        if self.in_place and not old.in_place:
            return True
        kept = [(self.command, old.command), (self.pattern, old.pattern), (self.rules, old.rules)]
        return any(was and now != was for now, was in kept) or not set(old.files) <= set(self.files)

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        text = "?" if self.pattern and UserPattern(self.pattern).search("") else ""
        return {"no-output": with_found(good, files=[]).but(text=text)}
