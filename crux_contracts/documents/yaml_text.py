"""One YAML document from a text, by ruamel's event stream."""

import re

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import Reader

from crux_contracts.documents.document import Document
from crux_contracts.documents.malformed import Malformed, false_space, position_of, refuse_conflict, shorten
from crux_contracts.documents.yaml_tree import YamlNode, build_documents
from crux_contracts.limits import MAX_YAML_CHARACTERS

_BESIDE_SYNTAX = re.compile(r"^ *-?[^\x00-\x7f]|:[^\x00-\x7f]")
_SLOW_TO_RETRY = 200_000
_WRONG_IN_ANY_VERSION = (
    "mapping values are not allowed",
    "could not find expected ':'",
    "did not find expected key",
    "did not find expected '-'",
    "found unexpected end of stream",
)
_HINTS = {
    "mapping values are not allowed": "Put quotes around a value that holds `: `, or mend the indentation.",
    "cannot start any token": "Put quotes around a value that starts with `@`, `%` or a backtick.",
    "unknown escape character": "Inside double quotes a backslash is written twice. Or use single quotes.",
    "alphabetic or numeric character": "Put quotes around a value that starts with `*` or `&`.",
}


def read_yaml(file: str, text: str) -> Document:
    if len(text) > MAX_YAML_CHARACTERS:
        raise Malformed(
            "limit-exceeded", f"the file is over the YAML size limit of {MAX_YAML_CHARACTERS} characters"
        )
    refuse_conflict(text)
    control = Reader.NON_PRINTABLE.search(text)
    if control:
        message = f"the control character U+{ord(control[0]):04X} cannot stand in a YAML file"
        raise Malformed("file-encoding", message, position_of(text, control.start()))
    roots = _roots(text)
    if not roots:
        raise Malformed("file-empty", "the file is empty but for comments")
    if len(roots) > 1:
        raise Malformed(
            "document-second", "a second YAML document starts here, after `---`", roots[1].position
        )
    return Document(file, roots[0].data, roots[0])


def _roots(text: str) -> list[YamlNode]:
    """The C parser is twenty times faster, but knows only YAML 1.1 and so refuses `{m: qwen2.5:1.5b}`."""
    faults = []
    for pure in (False, True):
        try:
            return build_documents(YAML(typ="safe", pure=pure).parse(text))
        except MarkedYAMLError as error:
            faults.append(_explain(text, error))
            if len(text) > _SLOW_TO_RETRY and str(error.problem).startswith(_WRONG_IN_ANY_VERSION):
                break
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            # ruamel lets these out for an escape beyond Unicode and for an unknown `%YAML` version.
            faults.append(Malformed("yaml-syntax", f"not valid YAML: {shorten(str(error))}"))
    # Each parser refuses some valid YAML, so the real fault is where the one that read further stopped.
    raise max(reversed(faults), key=lambda fault: fault.position)


def _explain(text: str, error: MarkedYAMLError) -> Malformed:
    mark = error.problem_mark or error.context_mark
    position = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    line = "".join(text.split("\n", position[0])[position[0] - 1 : position[0]])
    indentation = line[: len(line) - len(line.lstrip(" \t"))]
    if "\t" in indentation:
        position = (position[0], indentation.index("\t") + 1)
        return Malformed("tab-indentation", "this line is indented with a tab, which YAML forbids", position)
    for number in (position[0], position[0] - 1):
        suspect = _BESIDE_SYNTAX.search("".join(text.split("\n", number)[number - 1 : number]))
        if suspect and (cause := false_space(suspect[0])):
            return Malformed("yaml-syntax", f"not valid YAML: {cause}", (number, suspect.end()))
    message = f"not valid YAML: {shorten(str(error.problem), 120)}"
    if error.context and error.context_mark and error.context_mark.line + 1 != position[0]:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    return Malformed(
        "yaml-syntax", message, position, next((h for s, h in _HINTS.items() if s in message), None)
    )
