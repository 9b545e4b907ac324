"""Walks the types that the maker of an API publishes: TypedDicts, Pydantic models, and unions of them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from crux_contracts.apis.api import LEFT_OUT

_WRAPPERS = (Annotated, Required, NotRequired, ReadOnly)
_LISTS = (list, Iterable, Sequence)


def fields_of(kind):
    """The type of each field by its name in JSON, through unions and lists."""
    found = {}
    for shape in _shapes(kind):
        if _is_list(shape):
            own = fields_of(get_args(shape)[0])
        else:
            own = {name: inner for name, (inner, _) in (_members(shape) or {}).items()}
        for name, inner in own.items():
            found[name] = Union[found.get(name, inner), inner]  # noqa: UP007
    return found


def type_at(kind, dotted):
    """None if there is no such field."""
    for name in dotted.split("."):
        if (kind := fields_of(kind).get(name)) is None:
            return None
    return kind


def unlisted(kind, table, *, nested, under=""):
    """The dotted names of the fields that `table` does not account for.

    An entry accounts for its field, and so do entries for fields inside it. With `nested`, the fields inside
    need entries too, unless their parent has a `reason`.
    """
    for name, inner in fields_of(kind).items():
        entry, path = table.get(under + name), f"{under}{name}."
        if not (entry or any(other.startswith(path) for other in table)):
            yield under + name
        elif nested and not (entry and entry.reason):
            yield from unlisted(inner, table, nested=True, under=path)


def fits(value, kind):
    """Whether a JSON value is of this type, with no coercion and no field that the type lacks.

    Pydantic would not do: it checks the items of an `Iterable` only as they are read.
    """
    return any(_fits_shape(value, shape) for shape in _shapes(kind))


def _fits_shape(value, shape):
    if (members := _members(shape)) is not None:
        required = {name for name, (_, is_required) in members.items() if is_required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= members.keys()
            and all(fits(inner, members[name][0]) for name, inner in value.items())
        )
    if _is_list(shape):
        return isinstance(value, list) and all(fits(one, get_args(shape)[0]) for one in value)
    if get_origin(shape) in (dict, Mapping):
        return isinstance(value, dict) and all(fits(one, get_args(shape)[1]) for one in value.values())
    if get_origin(shape) is Literal:
        return any(type(value) is type(one) and value == one for one in get_args(shape))
    if shape in (Any, object, NoneType):
        return shape is not NoneType or value is None
    try:
        TypeAdapter(shape).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


def _shapes(kind):
    origin = get_origin(kind)
    if origin in _WRAPPERS:
        return _shapes(get_args(kind)[0])
    if origin in (Union, UnionType):
        return [shape for one in get_args(kind) for shape in _shapes(one)]
    return _shapes(kind.__value__) if hasattr(kind, "__value__") else [kind]


def _is_list(shape):
    return get_origin(shape) in _LISTS


def _members(shape):
    """Each field's type and whether it is required. None for a type that has no fields."""
    is_model = isinstance(shape, type) and get_origin(shape) is None and issubclass(shape, BaseModel)
    return _class_members(shape) if is_model or is_typeddict(shape) else None


@cache
def _class_members(shape):
    if not is_typeddict(shape):
        shape.model_rebuild()
        fields = shape.model_fields.items()
        return {field.alias or name: (field.annotation, field.is_required()) for name, field in fields}
    # With postponed annotations, `__required_keys__` does not see `Required`.
    return {
        name: (
            kind,
            _is_marked(kind, Required)
            or (name in shape.__required_keys__ and not _is_marked(kind, NotRequired)),
        )
        for name, kind in get_type_hints(shape, include_extras=True).items()
    }


def _is_marked(kind, mark):
    origin = get_origin(kind)
    return origin is mark or (origin in _WRAPPERS and _is_marked(get_args(kind)[0], mark))


def table_faults(table, kind, *, nested):
    """Where a table of `Field`s and the maker's type disagree. `nested` is as for `unlisted`."""
    faults = [f"{name} has no entry" for name in unlisted(kind, table, nested=nested)]
    for name, field in table.items():
        if not (field.legal or field.illegal or field.checks or field.reason):
            faults.append(f"{name} has neither a case nor a reason")
        if type_at(kind, name) is None:
            faults.append(f"{name} is not a field")
            continue
        values = [(name, value) for value in field.legal.values() if value is not LEFT_OUT] + list(
            field.beside.items()
        )
        faults += [
            f"{key} cannot be {value!r}" for key, value in values if not fits(value, type_at(kind, key))
        ]
    return faults
