"""Release tags: what a tag's name says, and which releases come before a commit."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from crux_contracts.limits import MAX_FILE_BYTES
from crux_contracts.model.base import Name, Tolerant
from crux_contracts.model.parse import parse_content
from crux_contracts.model.readiness import Readiness, TagRule
from crux_contracts.model.versions import version_key
from crux_contracts.project import paths
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.files import Files
from crux_contracts.system.git import Repository, Tag, partial_clone
from crux_contracts.system.patterns import glob_matches

DEFAULT_PATTERN = "v*"

_DOTTED = re.compile(r"[0-9]\.[0-9]")

GATE_TRAILER = "Crux-Gate"

_CONTRACT_PATHS = (paths.READINESS, paths.READINESS.replace(".yaml", ".yml"))


class TagContract(Tolerant):
    """As much of a readiness contract as says which tags are releases. The rest of it may be broken."""

    default: Name
    tags: list[TagRule] = []


def rules_of(contract: TagContract | Readiness) -> list[TagRule]:
    return contract.tags or [TagRule(pattern=DEFAULT_PATTERN, profile=contract.default)]


def rule_for(name: str, rules: Iterable[TagRule]) -> TagRule | None:
    return next((rule for rule in rules if glob_matches(rule.pattern, name)), None)


def names_version(name: str, version: str) -> bool:
    """`v1.2.3`, `engine/1.2.3` and `v1.2.3-rc1` all name the version 1.2.3. `v11.2.3` does not."""
    number = re.sub(r"^v(?=[0-9])", "", version)
    found = re.fullmatch(rf"(|.*?[^0-9.]){re.escape(number)}(-[A-Za-z].*|\+.+)?", name)
    return found is not None and not _DOTTED.search(found[1])


class Previous(NamedTuple):
    """`hidden` means that a shallow clone may be keeping the previous release out of sight."""

    releases: list[Tag]
    hidden: bool = False


class History:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._rules_by_blob: dict[str, list[TagRule]] = {}

    def rules_at(self, commits: Sequence[str]) -> list[list[TagRule]]:
        """Each commit's own tag rules. A commit without a readable contract has none."""
        names = [f"{commit}:{self.repository.prefix}{path}" for commit in commits for path in _CONTRACT_PATHS]
        blobs = self.repository.blobs_named(names)
        return [
            self._rules(commit, yaml or yml)
            for commit, yaml, yml in zip(commits, blobs[::2], blobs[1::2], strict=True)
        ]

    def _rules(self, commit: str, blob: tuple[str, int] | None) -> list[TagRule]:
        if blob is None and self._is_partial and self.repository.entries(commit).keys() & _CONTRACT_PATHS:
            raise partial_clone()
        if blob is None or blob[1] > MAX_FILE_BYTES:
            return []
        oid = blob[0]
        if oid not in self._rules_by_blob:
            loaded, _ = parse_content(paths.READINESS, self.repository.contents([oid])[oid], TagContract)
            # The blob may be a link, which only the commit's whole tree can follow.
            loaded = loaded or Files(CommitTree(self.repository, commit)).load(paths.READINESS, TagContract)
            self._rules_by_blob[oid] = rules_of(loaded.value) if loaded else []
        return self._rules_by_blob[oid]

    @cached_property
    def _is_partial(self) -> bool:
        return self.repository.is_partial()

    @cached_property
    def releases(self) -> list[Tag]:
        """The tags that are releases by the rules of their own commits, lowest version first."""
        keyed = sorted((key, tag) for tag in self.repository.tags() if (key := version_key(tag.name)))
        rules = self.rules_at([tag.commit for _, tag in keyed])
        return [tag for (_, tag), its in zip(keyed, rules, strict=True) if rule_for(tag.name, its)]

    @cached_property
    def _gated(self) -> set[str]:
        return self.repository.tags_with_trailer(GATE_TRAILER)

    def follows_gated_release(self, release: Tag) -> bool:
        """Whether `tag` made a lower release, and did not make this one."""
        lower = self.releases[: self.releases.index(release)]
        return release.name not in self._gated and any(one.name in self._gated for one in lower)

    def left_behind(self, commit: str, rules: Sequence[TagRule]) -> Tag | None:
        """A release in the commit's history that `tag` made from a project folder which has since gone."""
        tags = [tag for tag in self.repository.tags(merged_into=commit) if rule_for(tag.name, rules)]
        gated = [(key, tag) for tag in tags if (key := version_key(tag.name)) and tag.name in self._gated]
        if not gated:
            return None
        (_, last), whole = max(gated), self.repository.at("")
        gone = whole.entries(last.commit).keys() - whole.entries(commit).keys()
        return (
            last if any(f"/{path}".endswith(f"/{one}") for path in gone for one in _CONTRACT_PATHS) else None
        )

    def previous(
        self, commit: str, version: str | None, *, itself: bool = False, without: Container[Tag] = ()
    ) -> Previous:
        """The latest releases in the commit's history, and the highest one up to `version` on any branch.

        The second matters where releases are tagged on branches that are never merged. A tag on the
        commit counts only with `itself`: what is judged is then an edit of the commit, and not the commit.
        """
        others = [tag for tag in self.releases if (itself or tag.commit != commit) and tag not in without]
        merged = set(self.repository.tags(merged_into=commit)) if others else set()
        found = [tag for tag in others if tag in merged]
        hidden = not found and self.repository.history_is_cut(commit)
        limit = version_key(version or "")
        for tag in reversed(others):
            key = version_key(tag.name)
            if limit and key and key <= limit and not self._follows(tag.commit, commit):
                found.append(tag)
                break
        by_commit = {tag.commit: tag for tag in found}
        newest = self.repository.newest(by_commit)
        return Previous([tag for tag in by_commit.values() if tag.commit in newest], hidden)

    def _follows(self, later: str, earlier: str) -> bool:
        return later != earlier and self.repository.newest([later, earlier]) == [later]

    def rules_in_force(self, commit: str | None) -> list[TagRule]:
        """The commit's own rules, then all that it might have dropped in order to slip by.

        Those are the rules of HEAD, of the highest release, and of every commit since the previous release.
        A pattern therefore lapses only once a release has been made without it.
        """
        commits = [commit, self.repository.commit("HEAD")]
        if commit:
            since = [tag.commit for tag in self.previous(commit, None).releases]
            commits += [*self.repository.commits_changing(_CONTRACT_PATHS, commit, since), *since]
        commits += [tag.commit for tag in self.releases if tag.commit != commit][-1:]
        known = [one for one in dict.fromkeys(commits) if one]
        return [rule for rules in self.rules_at(known) for rule in rules]
