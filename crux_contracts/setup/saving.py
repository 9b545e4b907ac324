"""`check --save`: the project is written first and measured in, so its receipts are those of `measure`."""

import glob
import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from crux_contracts.engines.environment import variable
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.build import build_subject
from crux_contracts.measure.last_build import has_code_in
from crux_contracts.measure.local_host import NO_ECHO
from crux_contracts.measure.next_version import after
from crux_contracts.measure.own_program import top_of
from crux_contracts.measure.runner import Options
from crux_contracts.model.config import Subject
from crux_contracts.model.inventory import SubjectBuild
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.model.versions import raised
from crux_contracts.plan.owed import plan_release
from crux_contracts.project import paths
from crux_contracts.project.command_files import read_command
from crux_contracts.project.history import DEFAULT_PATTERN, History
from crux_contracts.project.last_release import place_of
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.gate import assess_release
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_run import CheckResult, Listener, measure_checks, without_unsupported
from crux_contracts.setup.contract_known import add_known_failures
from crux_contracts.setup.draft import FIRST_VERSION, SCHEMAS, Draft, filled, refuse_to_overwrite, write_files
from crux_contracts.setup.scaffold import left_out_notes, with_source
from crux_contracts.setup.targets import BASELINE, SUBJECT, Target
from crux_contracts.system.atomic import write_atomic
from crux_contracts.system.credentials import secrets_in
from crux_contracts.system.patterns import glob_matches

KNOWN_PAGE = f"{paths.CONTRACTS}/known-failures.md"

_KNOWN_FOR_RELEASES = 3
_AT_A_URL = "the server is at a URL, and does not state the commit that it was built from"
_KEPT_APART = (
    "with --save, the server gets few of your variables; name more in CRUX_PASS_ENV",
    "it also starts in an empty folder; write a folder as ./NAME, and `python -m` after PYTHONPATH=.",
)


@contextmanager
def prepared(given: CheckOptions, target: Target, copies: Collection[str]) -> Iterator[None]:
    """Runs --build. If the block raises, or saves nothing, the folder is left as it was."""
    if given.save is None:
        if given.build is not None:
            raise CannotJudge("--build goes with --save", "Without a project, build the server yourself.")
        yield
        return
    folder, build = given.save, _build_words(given, target)
    if any("/" in one for one in given.only):
        raise CannotJudge("--save keeps whole checks, and --only names a case", "Name the check alone.")
    if given.fail_fast:
        raise CannotJudge("--save keeps every result, and --fail-fast stops at the first failure")
    overrides = (variable(name, what) for name in (SUBJECT, BASELINE) for what in ("URL", "BIN"))
    if name := next(filter(os.environ.get, overrides), None):
        raise CannotJudge(f"in a project, {name} would take the place of what you typed", "Unset it.")
    refuse_to_overwrite(folder, [*SCHEMAS, KNOWN_PAGE, *copies], by="--save")
    ours = {name.partition("/")[0] for name in (*SCHEMAS, *copies, paths.EVIDENCE, ".crux", ".gitignore")}
    absent = [one for one in (folder, *folder.parents) if not one.exists()]
    before = _all_in(folder, ours)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_a_released_folder(folder)
        build_subject(folder.resolve(), Subject(name=SUBJECT, build=build), lambda: _files_of(target.command))
        yield
    except BaseException:
        (folder / paths.CONFIG).unlink(missing_ok=True)
        raise
    finally:
        if not (folder / paths.CONFIG).exists():
            for path in _all_in(folder, ours) - before:
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            for path in absent:
                with suppress(OSError):
                    path.rmdir()


def measure_and_save(
    given: CheckOptions,
    target: Target,
    draft: Draft,
    options: Options,
    listener: Listener,
    found: Sequence[str],
) -> tuple[list[CheckResult], list[str]]:
    """Within `prepared`. Also gives what to tell the user."""
    assert given.save
    folder, build = given.save, _build_words(given, target)
    settings = {**draft.settings, "bump": "minor", **({"build": build} if build else {})}
    version = _after_the_tags(folder) if draft.version == FIRST_VERSION else draft.version
    draft, files, notes = with_source(folder, replace(draft, settings=settings, version=version))
    write_files(folder, files)
    options = replace(options, as_typed_in=None, summarises=False)
    results = measure_checks(folder, draft, options, listener)
    if target.command and any(one.word != "GREEN" and not one.is_excused for one in results):
        notes += _KEPT_APART
    draft = draft if given.strict else without_unsupported(draft, results, _has_no_verdict)
    if not (draft.checks and results[-1].was_answered):
        (folder / paths.CONFIG).unlink()
        return results, [*notes, f"nothing was saved in {folder}"]
    [host] = {one.planned.cell.host for one in results}
    inventory = open_project(FolderTree(folder)).evidence.inventory(host)
    assert inventory
    draft = draft if given.strict else _without_broken_echoes(folder, draft)
    draft, of_origin = _by_origin(folder, draft, inventory.value.subject)
    write_atomic(folder / paths.READINESS, draft.files()[paths.READINESS])
    notes = [f"saved version {version} and its results in {folder}", *found, *notes, *left_out_notes(draft)]
    return results, [
        *notes,
        *_write_known_failures(folder, version, results),
        *of_origin,
        *_next_steps(given, folder),
    ]


def _refuse_a_released_folder(folder: Path) -> None:
    """A new start would be compared with nothing, and would save each regression as a known failure."""
    repository, head = place_of(FolderTree(folder))
    if repository and head and (found := History(repository).previous(head, None, itself=True).releases):
        restore = shlex.join(["git", "restore", "--source", found[-1].name, str(folder)])
        hint = f"Run `{restore}`, and then `crux-contracts measure`."
        raise CannotJudge(f"--save makes a first release, and {folder} has released {found[-1].name}", hint)


def _build_words(given: CheckOptions, target: Target) -> list[str] | None:
    """A project's `build` starts in its folder, and the typed one here."""
    if given.build is None or given.save is None:
        return None
    if target.url:
        raise CannotJudge("--build shows nothing of a server at a URL", "Give its command, with {port}.")
    if not given.build.strip():
        raise CannotJudge("--build is empty")
    if secrets_in(given.build.split()):
        raise CannotJudge("--build holds a secret, and would be saved", "Use a variable, in single quotes.")
    if f"{top_of(given.save)}/" in f"{given.build}/".replace(" ", "/"):
        raise CannotJudge("--build names this checkout by its full path", "Use a relative path.")
    here = os.path.relpath(Path.cwd(), given.save.resolve())
    return ["sh", "-c", given.build if here == os.curdir else f"cd {shlex.quote(here)} && {given.build}"]


def _files_of(command: Sequence[str], folder: Path = Path()) -> list[Path]:
    found = read_command(command, folder, os.environ.get("PATH", ""))
    return [file for file in found.files if file not in found.weights]


def _runs_from_the_checkout(command: Sequence[str], folder: Path) -> bool:
    """Then the same words, in a worktree, start that worktree's code."""
    top, variables = top_of(folder), read_command(command, folder.resolve(), "").variables
    places = map(Path, variables.get("PYTHONPATH", "").split(os.pathsep))
    return any(one.is_relative_to(top) for one in places) or has_code_in(top, _files_of(command, folder), ())


def _all_in(folder: Path, names: Collection[str]) -> set[Path]:
    tops = [folder / name for name in names if os.path.lexists(folder / name)]
    return {*tops, *(path for top in tops for path in top.rglob("*"))}


def _after_the_tags(folder: Path) -> str:
    repository, head = place_of(FolderTree(folder))
    tags = repository.tags(merged_into=head) if repository and head else []
    return after(tag for tag in tags if glob_matches(DEFAULT_PATTERN, tag.name)) or FIRST_VERSION


def _has_no_verdict(result: CheckResult) -> bool:
    """Nor would it on another try, and a known failure covers only what the gate finds RED."""
    outcome = result.judgement.subject
    is_settled = result.word in ("RED", "INCONCLUSIVE") and outcome.obstacle != "noisy"
    return is_settled and result.is_api_case and not outcome.measured


def _without_broken_echoes(folder: Path, draft: Draft) -> Draft:
    """Where `echo` itself fails, that template's other cases are never asked."""
    project, mark = open_project(FolderTree(folder)), NO_ECHO.encode()
    refused = {
        one.cell
        for one in project.evidence.every_attempt(lambda line: mark in line)
        if one.version == project.version and one.value.observations[draft.subject].refused == NO_ECHO
    }
    unasked = (
        [one.cell for one in plan_release(project, None).cells if one.cell.id in refused] if refused else []
    )
    patterns = {
        f"{cell.verb}/*@{glob.escape(cell.model.file)}": "the echo model does not work with this template"
        for cell in unasked
        if cell.model and cell.verb in draft.checks
    }
    return replace(draft, cases_left_out={**draft.cases_left_out, **patterns})


def _by_origin(folder: Path, draft: Draft, build: SubjectBuild) -> tuple[Draft, list[str]]:
    """A URL can have no proof but its own word. A command could, so there `tag` is left to refuse."""
    command = draft.settings.get("command")
    if draft.source and not command and build.origin == "unknown":
        note = f"the contract declares `build` unproven, and each tag will say so: {_AT_A_URL}"
        return replace(draft, unproven={**draft.unproven, "build": _AT_A_URL}), [note]
    if draft.baseline:
        return draft, []
    can_be_made = command and (build.origin == "source" or "build" in draft.settings)
    if can_be_made and draft.source and _runs_from_the_checkout(command or (), folder):
        return replace(draft, baseline=LAST_TAG), []
    return draft, [
        "no release will be compared with the last, which needs a program built in this repository"
    ]


def _write_known_failures(folder: Path, version: str, results: Sequence[CheckResult]) -> list[str]:
    if not any(one.judgement.verdict == "RED" for one in results):
        return []
    page, until = folder / KNOWN_PAGE, raised(version, steps=_KNOWN_FOR_RELEASES)
    page.touch()  # An entry's issue must exist.
    passed = {one.cell for one in results if one.word == "GREEN"}
    entries = add_known_failures(folder, KNOWN_PAGE, until, None, None, passed).details.get("known_failures")
    if not isinstance(entries, list) or not entries:
        page.unlink()
        return []
    write_atomic(page, filled(f"project/{KNOWN_PAGE}", {"version": version, "entries": entries}))
    return [f"known failures until version {until}: {len(entries)}, listed in {page}"]


def _next_steps(given: CheckOptions, folder: Path) -> list[str]:
    report = assess_release(folder, with_digests=False, is_attested=True).report
    tool = shlex.join(["crux-contracts", *([] if folder.resolve() == Path.cwd() else ["-C", str(folder)])])
    later = (
        [f"later, `measure` needs {shlex.join(['--models', str(given.weights)])}"] if given.weights else []
    )
    if report.verdict == "pass":
        return [*later, "next:", '  git add -A && git commit -m "Add the release gate"', f"  {tool} tag"]
    errors = [one for one in report.findings if one.severity == "error"]
    notes = [*later, f"`tag` will refuse: {errors[0].message if errors else report.declined}"]
    if report.details.get("build_origin_unknown") and given.build is None:
        notes.append("give the command that builds it with --build, or as `subject.build` in crux.yaml")
    return [*notes, "next:", f"  {tool} gate"]
