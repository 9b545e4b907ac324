"""A project's own JSON Schemas, vetted and applied. No `$ref` is ever fetched."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import (
    Draft4Validator,
    Draft6Validator,
    Draft7Validator,
    Draft201909Validator,
    Draft202012Validator,
    FormatChecker,
)
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from crux_contracts.documents.document import Document, Step, shorten, spell_path
from crux_contracts.findings import Finding, Location, has_errors
from crux_contracts.model.wording import did_you_mean
from crux_contracts.project.files import Files
from crux_contracts.system.patterns import PatternTimeout, pattern_time_limit

_DRAFTS = (Draft202012Validator, Draft201909Validator, Draft7Validator, Draft6Validator, Draft4Validator)
_SECONDS_A_BYTE = 0.00001
# The formats that jsonschema checks without optional packages, and so alike on every machine.
_FORMATS = ("date", "email", "ipv4", "ipv6", "regex", "uuid")
_WITHOUT_A_VALIDATOR = (
    *(
        "$schema",
        "$id",
        "id",
        "$anchor",
        "$dynamicAnchor",
        "$recursiveAnchor",
        "$comment",
        "$defs",
        "definitions",
    ),
    *(
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "contentEncoding",
    ),
    *(
        "contentMediaType",
        "then",
        "else",
        "minContains",
        "maxContains",
        "exclusiveMinimum",
        "exclusiveMaximum",
    ),
)


def vet_schema(schema: Document) -> list[Finding]:
    """What is wrong with the schema itself. A validator would skip a keyword that it does not know."""
    if not isinstance(schema.data, dict):
        return [_invalid(schema, (), "a JSON Schema must be a mapping")]
    dialect = _dialect(schema.data)
    if dialect is None:
        return [_invalid(schema, ("$schema",), "`$schema` names no draft of JSON Schema from 4 to 2020-12")]
    meta = dialect(dialect.META_SCHEMA, format_checker=FormatChecker(["regex"]))
    if error := best_match(meta.iter_errors(schema.data)):
        return [_invalid(schema, error.absolute_path, f"not a valid JSON Schema: {_said(error)}")]
    specification = specification_with(dialect.META_SCHEMA["$schema"])
    known = [*dialect.VALIDATORS, *_WITHOUT_A_VALIDATOR]
    paths = dict(_mappings(schema.data, ()))
    root = specification.create_resource(schema.data)
    queue = [(root, Registry().resolver_with_root(root))]
    findings = []
    for resource, resolver in queue:
        queue += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        keywords = resource.contents if isinstance(resource.contents, dict) else {}
        for keyword, value in keywords.items():
            path = (*paths[id(keywords)], keyword)
            if keyword not in known and not keyword.startswith("x-"):
                message = f"`{shorten(keyword)}` is not a keyword of this draft{did_you_mean(keyword, known)}"
                findings.append(_invalid(schema, path, message))
            elif keyword == "format" and value not in _FORMATS:
                message = f"the format `{shorten(value)}` is not checked; a `pattern` would be"
                findings.append(Finding("own-rule-invalid", message, schema.locate(*path), "warning"))
            elif keyword in ("$ref", "$dynamicRef") and not _resolves(resolver, value):
                message = f"`{shorten(str(value))}` is not in this file, and no reference is fetched"
                findings.append(_invalid(schema, path, message))
    return findings


def apply_schema(files: Files, schema: Document, paths: Sequence[str]) -> list[Finding]:
    findings = vet_schema(schema)
    if has_errors(findings):
        return findings
    validator = _validator(schema.data)
    for path in paths:
        if not (documents := files.documents(path)):
            continue
        try:
            with pattern_time_limit(extra_seconds=_SECONDS_A_BYTE * len(files.tree.read(path))):
                errors = [(each, error) for each in documents for error in validator.iter_errors(each.data)]
        except (PatternTimeout, Unresolvable, re.error, RecursionError, OverflowError, ValueError) as error:
            message = f"the schema cannot be applied to {path}: {shorten(str(error), 200)}"
            return [*findings, Finding("own-rule-invalid", message, Location(schema.file))]
        findings += [_failure(document, best_match([error]), schema.file) for document, error in errors]
    return findings


def first_failure(schema: dict[str, Any], value: Any) -> str | None:
    """Why `value` is not valid under a vetted schema. Raises `PatternTimeout`."""
    with pattern_time_limit(extra_seconds=0):
        error = best_match(_validator(schema).iter_errors(value))
    return None if error is None else _placed(error)


def _validator(schema: dict[str, Any]) -> Validator:
    dialect = _with_exact_multiples(validator_for(schema, Draft202012Validator))
    return dialect(schema, registry=Registry(), format_checker=FormatChecker(_FORMATS))


@cache
def _with_exact_multiples(dialect: type[Validator]) -> type[Validator]:
    extended: type[Validator] = extend(dialect, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    return extended


def _multiple_of(validator: Validator, step: float, value: Any, _: object) -> Iterator[ValidationError]:
    """By the digits as written. In binary, 0.3 is no multiple of 0.1."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _dialect(schema: dict[str, Any]) -> type[Validator] | None:
    named = str(schema.get("$schema", _DRAFTS[0].META_SCHEMA["$schema"])).rstrip("#")
    return next((draft for draft in _DRAFTS if draft.META_SCHEMA["$schema"].rstrip("#") == named), None)


def _mappings(value: object, path: tuple[Step, ...]) -> Iterator[tuple[int, tuple[Step, ...]]]:
    if isinstance(value, dict):
        yield id(value), path
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for step, member in members:
        yield from _mappings(member, (*path, step))


def _resolves(resolver: Any, reference: object) -> bool:
    try:
        return isinstance(resolver.lookup(str(reference)).contents, dict | bool)
    except (Unresolvable, ValueError, TypeError):
        return False


def _invalid(schema: Document, path: Sequence[Step], message: str) -> Finding:
    return Finding("own-rule-invalid", message, schema.locate(*path, key=True))


def _said(error: ValidationError) -> str:
    """jsonschema starts most messages with the whole value."""
    value = repr(error.instance)
    return shorten(error.message.replace(value, shorten(value), 1), 300)


def _placed(error: ValidationError) -> str:
    path = tuple(error.absolute_path)
    return f"`{spell_path(path)}`: {_said(error)}" if path else _said(error)


def _failure(document: Document, error: ValidationError, origin: str) -> Finding:
    message, path = _placed(error), error.absolute_path
    cause = f"{origin}: `{error.validator}` is not met"
    return Finding(
        "own-schema-failed", message, document.locate(*path), hint=f"This rule is in {origin}.", cause=cause
    )
