"""Cases that are written as data: the built-in ones, and those in a project's own files."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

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
    parse_content,
)

C = TypeVar("C", bound=EchoCase)


def is_for(case: EchoCase, api: Api) -> bool:
    return case.apis is None or any(api_named(name).path == api.path for name in case.apis)


class CasesCheck(ApiCheck, Generic[C]):
    """It runs the cases of one `section` of its built-in file, and of the project's `files`."""

    needs = "echo model, which a `template` among the `models` of crux.yaml gives,"
    built_in: ClassVar[str]
    section: ClassVar[str]

    files: list[Filled] = []

    _own: Sequence[C] = PrivateAttr(())

    @abstractmethod
    def cases_of(self, case: C, *, is_built_in: bool) -> Iterable[ApiCase]: ...

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        for is_built_in, cases in ((True, self._built_in()), (False, self._own)):
            for case in (one for one in cases if is_for(one, api)):
                data = None if is_built_in else case.model_dump(mode="json", exclude_defaults=True)
                for one in self.cases_of(case, is_built_in=is_built_in):
                    is_everywhere = one.every_api and (case.every_api or not is_built_in)
                    yield one._replace(every_api=is_everywhere, templates=case.templates, data=data)

    def case_of(self, request: Request) -> ApiCase:
        """A worker has none of the project's files, so the request holds such a case itself."""
        name, data = (dig(request.options, CASE, key) for key in ("name", "data"))
        ours = self._built_in()
        known = [type(ours[0]).model_validate(data)] if data else [one for one in ours if one.name in name]
        made = (one for case in known for one in self.cases_of(case, is_built_in=not data))
        return next((one for one in made if one.name == name), None) or super().case_of(request)

    def with_files(self, read: Callable[[str], bytes]) -> tuple[Self, list[Finding]]:
        own: list[C] = []
        findings: list[Finding] = []
        names = {one.name for one in self._built_in()}
        for file in self.files:
            loaded, mistakes = parse_content(file, read(file), EchoCases)
            findings += mistakes
            for index, case in enumerate(getattr(loaded.value, self.section) if loaded else ()):
                at = loaded.at(self.section, index) if loaded else Location(file)
                why = (
                    f"there is already a case `{case.name}`" if case.name in names else self.mistake_in(case)
                )
                findings += [Finding("value-invalid", why, at)] if why else []
                names.add(case.name)
                own.append(case)
        with_cases = self.but()
        with_cases._own = own
        return with_cases, findings

    def idle_cases(self, cases: Sequence[Case]) -> list[str]:
        asked = {dig(case.request.options, CASE, "data", "name") for case in cases}
        return [one.name for one in self._own if one.name not in asked]

    def mistake_in(self, case: C) -> str | None:
        for name in case.apis or ():
            api_named(name)
        return None

    @property
    def files_digest(self) -> str | None:
        return digest_data([one.model_dump(mode="json") for one in self._own]) if self._own else None

    def request_options(self, request: Request) -> dict[str, Any]:
        return dict(request.options)

    def weaker_than(self, old: Self) -> bool:
        return any(one not in self._own for one in old._own)

    def _built_in(self) -> Sequence[C]:
        cases: Sequence[C] = getattr(built_in_cases(self.built_in), self.section)
        return cases
