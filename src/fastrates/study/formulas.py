"""An entry is a part of a study that may hold formulas.

It keeps what the user wrote, and is validated anew wherever the names in its formulas change. So a family or
an estimator declares plain numbers with their limits, and never meets a formula.
"""

import re
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, TypeVar, Union

from pydantic import GetCoreSchemaHandler, PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from fastrates.arithmetic import Values
from fastrates.estimators.params import literal
from fastrates.study.cell import Cell
from fastrates.study.mistakes import explained
from fastrates.typed import Scope, Settings, bound

T = TypeVar("T")
_adapter: Any = cache(TypeAdapter)


class Entry(Generic[T]):
    """A key of a model takes one by naming its class as its type.

    Parameters
    ----------
    written : object
        What the user wrote.
    context : dict
        What `load_project` knows of the whole file.
    """

    model: Any
    """The type of its value."""
    spellings: ClassVar[Any]
    """The types in which the JSON schema allows it to be written, besides text."""

    def __init__(self, written: Any, context: dict[str, Any]) -> None:
        self.written, self.context = written, context
        self.names: tuple[str, ...] = ()
        """The names in its formulas. Like `resolved`, they are known after the first call of `at`."""
        self.resolved: Any = None
        """Plain data with every default spelt out, and the formulas as they were written."""
        self._results: dict[tuple[Any, ...], T] = {}

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> Any:
        read = PlainValidator(lambda value, info: cls(value, info.context), Union[*cls.spellings, str])
        return handler(Annotated[Any, read, PlainSerializer(lambda entry: entry.resolved)])

    def _validate(self, written: Any) -> tuple[T, Any]:
        """The result, and a value from which pydantic makes its plain data."""
        return (result := _adapter(self.model).validate_python(written, context=self.context)), result

    def at(self, values: Values) -> T:
        if (key := tuple(map(values.get, self.names))) in self._results:
            return self._results[key]
        with bound(values) as scope:
            try:
                result, settings = self._validate(_with_words(self.written, scope))
            except ValidationError as error:
                where = Cell(values).without(*values.keys() - scope.names)
                raise explained(error, f"at {where}, " if where else "") from None
        if not self._results:
            self.names = tuple(name for name in values if name in scope.names)
            plain = settings.model_dump(exclude_none=True) if isinstance(settings, Settings) else settings
            self.resolved = _with_formulas(plain, self.written, scope.formulas)
        self._results[tuple(map(values.get, self.names))] = result
        return result


def _with_words(written: Any, scope: Scope, in_params: bool = False) -> Any:
    """Put each swept word in place of its name. In `params` the name is written {formula: name}."""
    name = written.get("formula") if isinstance(written, dict) else None if in_params else written
    if isinstance(name, str) and isinstance(word := scope.values.get(name), str):
        if not in_params and scope.values.keys() & re.findall(r"\w+", word):
            raise ValueError(f"the value {word} of {name} is a formula; sweep only numbers and plain words")
        scope.names.add(name)
        scope.formulas.add(name)
        return literal(word)
    if type(written) is dict:
        kept = () if in_params else ("name", "label", "oracle", "inputs", "train_on")
        return {
            key: item if key in kept else _with_words(item, scope, in_params or key == "params")
            for key, item in written.items()
        }
    if type(written) in (list, tuple):
        return type(written)(_with_words(item, scope, in_params) for item in written)
    return written


def _with_formulas(plain: Any, written: Any, formulas: set[str]) -> Any:
    """Put the formulas back in place of the values that they had at one point."""
    if not _holds(written, formulas):
        return plain
    if isinstance(plain, dict) and isinstance(written, dict):
        return plain | {
            key: _with_formulas(plain.get(key), item, formulas)
            for key, item in written.items()
            if _holds(item, formulas)
        }
    if isinstance(plain, list | tuple) and isinstance(written, list | tuple) and len(plain) == len(written):
        return [_with_formulas(*pair, formulas) for pair in zip(plain, written, strict=True)]
    return written


def _holds(written: Any, formulas: set[str]) -> bool:
    if isinstance(written, dict):
        written = list(written.values())
    if isinstance(written, list | tuple):
        return any(_holds(item, formulas) for item in written)
    return isinstance(written, str) and written in formulas
