"""A user's family, which offers `sample_x(rng, n)` and `eta(X)`, or `draw(rng)` for a random member.
With `sample_y(rng, X)` its responses are real, and with `place(v, rng)` it steers its evaluation points.

The user's object lives in a host process. The functions at the end run there.
"""

import pickle
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from math import isnan, nan
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.families.base import Family, NoSuchMember
from fastrates.problems.base import REAL
from fastrates.problems.squared import Squared
from fastrates.problems.tables import MOST_CLASSES
from fastrates.processes.workers import Lost
from fastrates.usercode.hosting import ask
from fastrates.usercode.session import Session
from fastrates.usercode.snapshot import UserClass


@dataclass(frozen=True, kw_only=True)
class OwnFamily(Family):
    alpha: float = nan
    beta: float = nan
    code: UserClass
    params: dict[str, Any] = field(default_factory=dict, hash=False)
    draw_seed: int | None = None
    """Of the generator that `draw` gets, for one replicate's member of a random family."""

    version = "own_family/2"
    on_unit_cube = False
    hardness = ""
    alpha_holds_for_any_loss = True

    def __post_init__(self) -> None:
        if self.draw_seed is None:
            _ = self._nature

    @cached_property
    def _nature(self) -> tuple[bool, int, bool]:
        """`is_random`, `class_count` and `has_place`. Finding out builds and so checks the user's class."""
        try:
            found = ask(self.code, _inspect, self._recipe, self.d)
        except (ValueError, Lost) as error:
            raise ValueError(f"building {self.name} raised {error}") from error
        if isinstance(found, str):
            raise NoSuchMember(found)
        return found

    @property
    def is_random(self) -> bool:
        return self._nature[0]

    @property
    def class_count(self) -> int:
        return self._nature[1]

    @property
    def has_place(self) -> bool:
        return self._nature[2]

    _is_steered = has_place  # the user's `place` is taken to suit the study's own loss

    @cached_property
    def _recipe(self) -> bytes:
        """All that the host needs to build the object, and by which it knows the one that it has."""
        cell = {name: value for name in ("alpha", "beta", "d") if not isnan(value := getattr(self, name))}
        return pickle.dumps((cell, self.params))

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return ask(self.code, _with_member, self._recipe, self.draw_seed, function, *arguments)

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def own_code(self) -> tuple[UserClass, ...]:
        return (self.code,)

    @property
    def title(self) -> str:
        return self.name + f", {self.problem.classes} classes" * (self.problem.classes > 2)

    @property
    def law(self) -> Hashable:
        """The user's class sees n only through its params."""
        return self.code, self._recipe, self.draw_seed, self.problem

    def realise(self, rng: Generator) -> Self:
        if not self.is_random:
            return self
        member = replace(self, draw_seed=int(rng.integers(2**63)))
        vars(member)["_nature"] = self._nature  # asking again would make the host draw another member
        return member

    def g(self, X: Floats) -> Floats:
        return self._ask(_g, X, self.problem.classes)

    def _draw(self, rng: Generator, size: int, parts: int) -> list:
        *drawn, rng.bit_generator.state = self._ask(_draws, rng, size, self.d, self.problem.classes, parts)
        return drawn

    def place(self, v: Floats, rng: Generator) -> Floats:
        return self._ask(_placed, v, rng.integers(2**63), self.d)

    def sample_x(self, rng: Generator, size: int) -> Floats:
        return self._draw(rng, size, 1)[0]

    def sample_x_and_g(self, rng: Generator, size: int) -> tuple[Floats, Floats]:
        return tuple(self._draw(rng, size, 2))

    @property
    def _draws_responses(self) -> bool:
        return isinstance(self.problem, Squared) and self.problem.drawn_by_family

    def sample(self, rng: Generator, size: int) -> tuple[Floats, Floats, Floats]:
        if not self._draws_responses:
            return super().sample(rng, size)
        X, g, y = self._draw(rng, size, 3)
        return X, y, g

    def least_losses(self, rng: Generator, size: int) -> Floats:
        if not self._draws_responses:
            return super().least_losses(rng, size)
        _, y, g = self.sample(rng, size)
        return self.problem.regret(g, y)


def _built(session: Session, recipe: bytes) -> Any:
    """Only one cell's object is kept, since building another may change what they share."""
    if session.built.get("recipe") != recipe:
        session.built.clear()
        _ = session.target
        session.seed(0)
        session.built |= {"family": session.build("sample_x", *pickle.loads(recipe)), "recipe": recipe}
    return session.built["family"]


def _inspect(session: Session, recipe: bytes, d: int) -> tuple[bool, int, bool] | str:
    """The family's `_nature`, or else why it has no such member."""
    try:
        family = _built(session, recipe)
    except NoSuchMember as reason:
        return str(reason)
    member, classes = _member(session, recipe, 0), 2
    if lacking := [method for method in ("sample_x", "eta") if not hasattr(member, method)]:
        raise ValueError(f"it has no method {lacking[0]}; a family needs sample_x(rng, n) and eta(X)")
    if "classes" not in session.built:
        with suppress(Exception):  # the trial before a run reports it
            X = _draws(member, "", np.random.default_rng(0), MOST_CLASSES + 1, d, 2, 1)[0]
            classes = max(2, *np.shape(member.eta(X))[1:])
    classes = session.built.setdefault("classes", classes if classes <= MOST_CLASSES else 2)
    classes = REAL if hasattr(member, "sample_y") else classes
    return _has(family, "draw", "rng"), classes, _has(member, "place", "v", "rng")


def _has(family: Any, method: str, *arguments: str) -> bool:
    """A method of that name with other arguments has another purpose."""
    try:
        signature(getattr(family, method)).bind(*arguments)
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def _member(session: Session, recipe: bytes, draw_seed: int | None) -> Any:
    family = _built(session, recipe)
    if draw_seed is None or not _has(family, "draw", "rng"):
        return family
    if session.built.get("draw_seed") != draw_seed:
        session.built |= {"member": family.draw(np.random.default_rng(draw_seed)), "draw_seed": draw_seed}
    return session.built["member"]


def _with_member(
    session: Session, recipe: bytes, draw_seed: int | None, function: Callable, *arguments: Any
) -> Any:
    return function(_member(session, recipe, draw_seed), session.code.name, *arguments)


def _g(family: Any, name: str, X: Floats, classes: int) -> Floats:
    eta, size = np.asarray(family.eta(X), dtype=float), len(X)
    shapes = [(size, classes)] if classes > 2 else [(size,), (size, 1), (size, classes)]
    if eta.shape not in shapes:
        raise ValueError(
            f"{name}.eta returned shape {eta.shape}; it must return {shapes[0]}"
            + f", or a column for each of up to {MOST_CLASSES} classes" * (classes == 2)
        )
    if len(outside := eta[~(np.isfinite(eta) if classes == REAL else (eta >= 0) & (eta <= 1))]):
        need = "a mean must be finite" if classes == REAL else "a probability must lie in [0, 1]"
        raise ValueError(f"{name}.eta returned {outside[0]:g}; {need}")
    if (eta := eta.reshape(size, -1)).shape[1] > 1 and not np.allclose(eta.sum(axis=1), 1, rtol=0, atol=1e-5):
        raise ValueError(f"{name}.eta returned rows that do not add up to 1; divide each by its sum")
    return (eta if classes > 2 else eta[:, -1]) - 0.5


def _draws(family: Any, name: str, rng: Generator, size: int, d: int, classes: int, parts: int) -> list:
    """So many of X, g and real responses, and then the state in which the draws have left the generator."""
    X = _checked(family.sample_x(rng, size), f"{name}.sample_x", size, d)
    # Copies, since a method that works in place would otherwise change the sample.
    g = [_g(family, name, X.copy(order="K"), classes)] if parts > 1 else []
    y = [_checked(family.sample_y(rng, X.copy()), f"{name}.sample_y", size, 1)[:, 0]] if parts > 2 else []
    return [X, *g, *y, rng.bit_generator.state]


def _placed(family: Any, name: str, v: Floats, seed: int, d: int) -> Floats:
    return _checked(family.place(v, np.random.default_rng(seed)), f"{name}.place", len(v), d)


def _checked(values: Any, method: str, size: int, columns: int) -> Floats:
    values = np.array(values, dtype=float, order="F")
    if values.shape != (size, columns) and (values.shape, columns) != ((size,), 1):
        raise ValueError(f"{method} returned shape {values.shape}; it must return {size, columns}")
    if not np.isfinite(values).all():
        raise ValueError(f"{method} returned NaN or inf; every value must be finite")
    return values.reshape(size, columns)
