"""Where we cannot know that the build which was measured is the one that is released."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crux_contracts.digest import digest_data, digest_file
from crux_contracts.findings import Finding
from crux_contracts.model.inventory import SubjectBuild
from crux_contracts.plan.owed import Plan
from crux_contracts.project.project import Project


def doubts_of_identity(project: Project, plan: Plan) -> Iterator[Finding]:
    if (config := project.config) is None or plan.profile is None:
        return
    subject, builds = config.value.subject, _builds(project, plan.hosts)
    at = config.at("subject", key=True)
    if not subject.binary and any(one.binary == digest_data(one.version_line) for one in builds):
        message = f"{subject.name} is known only by what its server says, which may be another build now"
        yield Finding("subject-unidentified", message, at, "warning")
    elif not subject.binary and subject.source == "elsewhere" and any(one.is_launcher for one in builds):
        message = f"{subject.name} starts or loads other code, and only its launcher is identified"
        yield Finding("subject-unidentified", message, at, "warning")
    twins = {name for one in builds for name in one.twins} - {plan.profile.baseline}
    for name in sorted(twins & config.value.engines.keys()):
        if any(name in planned.job.criteria.comparators for planned in plan.cells):
            message = f"the comparator {name} is the subject itself, so its agreement shows nothing"
            yield Finding("comparator-is-subject", message, config.at("engines", name, key=True), "warning")


def replaced_files(project: Project, folder: Path) -> Iterator[Finding]:
    """The build's files in `folder` that no host measured. One that is absent here says nothing."""
    builds = _builds(project, list(project.config.value.hosts)) if project.config else []
    for name in sorted({name for one in builds for name in one.files}):
        with suppress(OSError):
            if (folder / name).is_file() and digest_file(folder / name) not in {
                one.files.get(name) for one in builds
            }:
                at = project.config.at("subject", key=True) if project.config else None
                yield Finding("binary-replaced", f"{name} is not the file that was measured", at, "warning")


def _builds(project: Project, hosts: list[str]) -> list[SubjectBuild]:
    return [one.value.subject for host in hosts if (one := project.evidence.inventory(host))]
