"""Cases that are written as data: the built-in ones, and those in a project's own files."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

from pydantic import PrivateAttr

from crux_contracts.plugin import (
    CASE,
    Api,
    ApiCase,
    ApiCheck,
    Case,
    EchoCase,
    EchoCases,
    Filled,
    Finding,
    Location,
    Request,
    api_named,
    built_in_cases,
    dig,
    digest_data,
    is_on_random,
    parse_content,
)

C = TypeVar("C", bound=EchoCase)


def is_for(case: EchoCase, api: Api) -> bool:
    return case.apis is None or any(api_named(name).path == api.path for name in case.apis)


class CasesCheck(ApiCheck, Generic[C]):
    """It runs the cases of one `section` of its built-in file, and of the project's `files`.

    A check with no `built_in` file has its cases in Python, to which it adds those of `super()`.
    """

    needs = "echo model, which a `template` among the `models` of crux.yaml gives,"
    built_in: ClassVar[str | None] = None
    section: ClassVar[str]

    files: list[Filled] = []

    _own: Sequence[C] = PrivateAttr(())
    _sections: Sequence[tuple[str, str]] = PrivateAttr(())

    @abstractmethod
    def cases_of(self, case: C, *, is_built_in: bool) -> Iterable[ApiCase]: ...

    def random_cases_of(self, case: C) -> Iterable[ApiCase]:
        """What one of the project's cases gives on the random model."""
        return ()

    @property
    def taken_names(self) -> Collection[str]:
        """Those that a project's case cannot have."""
        return [one.name for one in self._built_in()]

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        for case in (one for one in self._built_in() if is_for(one, api)):
            for one in self.cases_of(case, is_built_in=True):
                yield one._replace(every_api=one.every_api and case.every_api, templates=case.templates)
        yield from self._own_cases(api, lambda case: self.cases_of(case, is_built_in=False))

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return self._own_cases(api, self.random_cases_of)

    def case_of(self, request: Request) -> ApiCase:
        """A worker has none of the project's files, so the request holds such a case itself."""
        name, data = (dig(request.options, CASE, key) for key in ("name", "data"))
        if data:
            [kind] = get_args(EchoCases.model_fields[self.section].annotation)
            own = kind.model_validate(data)
            made = (
                self.random_cases_of(own) if is_on_random(request) else self.cases_of(own, is_built_in=False)
            )
        else:
            known = (one for one in self._built_in() if one.name in name)
            made = (one for case in known for one in self.cases_of(case, is_built_in=True))
        return next((one for one in made if one.name == name), None) or super().case_of(request)

    def with_files(self, read: Callable[[str], bytes]) -> tuple[Self, list[Finding]]:
        own: list[C] = []
        findings: list[Finding] = []
        sections: list[tuple[str, str]] = []
        names = set(self.taken_names)
        for file in self.files:
            loaded, mistakes = parse_content(file, read(file), EchoCases)
            findings += mistakes
            filled = (name for name, one in (loaded.value if loaded else ()) if one and isinstance(one, list))
            sections += [(file, name) for name in filled]
            for index, case in enumerate(getattr(loaded.value, self.section) if loaded else ()):
                at = loaded.at(self.section, index) if loaded else Location(file)
                why = (
                    f"there is already a case `{case.name}`" if case.name in names else self.mistake_in(case)
                )
                findings += [Finding("value-invalid", why, at)] if why else []
                names.add(case.name)
                own.append(case)
        check = self.with_cases(own)
        check._sections = sections
        return check, findings

    def sections_of_files(self) -> Iterable[tuple[str, str, bool]]:
        return [(file, name, name == self.section) for file, name in self._sections]

    def with_cases(self, own: Sequence[C]) -> Self:
        copy = self.but()
        copy._own = own
        return copy

    def idle_cases(self, cases: Sequence[Case]) -> list[str]:
        """The random model takes a case whatever its `templates`, so it would hide a mistake in them."""
        every = ((dig(one.request.options, CASE, "data"), is_on_random(one.request)) for one in cases)
        asked = {
            data["name"] for data, is_random in every if data and not (is_random and "templates" in data)
        }
        return [one.name for one in self._own if one.name not in asked]

    def mistake_in(self, case: C) -> str | None:
        for name in case.apis or ():
            api_named(name)
        return None

    @property
    def files_digest(self) -> str | None:
        return digest_data([one.model_dump(mode="json") for one in self._own]) if self._own else None

    def request_options(self, request: Request) -> dict[str, Any]:
        return {name: one for name, one in super().request_options(request).items() if name != "files"}

    def weaker_than(self, old: Self) -> bool:
        now = {one.name: one for one in self._own}
        return any(now.get(one.name) != one for one in old._own)

    def _own_cases(self, api: Api, cases_of: Callable[[C], Iterable[ApiCase]]) -> Iterator[ApiCase]:
        for case in (one for one in self._own if is_for(one, api)):
            data = case.model_dump(mode="json", exclude_defaults=True)
            yield from (one._replace(templates=case.templates, data=data) for one in cases_of(case))

    def _built_in(self) -> Sequence[C]:
        return getattr(built_in_cases(self.built_in), self.section) if self.built_in else ()
