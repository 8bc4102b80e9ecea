"""Random streams, keyed by the family's name, the cell, n, the seed, the replicate and the chunk.

No stream depends on the estimator, on the rest of the grid or on who draws it. So all estimators see the
same samples, and the numbers do not change with the cores or the order of a list.
"""

import zlib
from collections.abc import Iterator
from hashlib import blake2b

import numpy as np
from numpy.random import SFC64, Generator

from fastrates.arrays import Floats
from fastrates.families.base import Family
from fastrates.families.training import Training
from fastrates.study.jobs import Job

CHUNK = 2**17
HELD_FLOATS = 2**22
"""So much of the start of a sample is kept for a second pass, and the rest is drawn again."""


def chunk_count(n: int) -> int:
    return -(-n // CHUNK)


class Replicate:
    """One draw of a distribution and its sample, any chunk of which can be redrawn on its own."""

    def __init__(self, family: Family, seed: int, index: int, training: Training | None = None) -> None:
        self._key = (
            f"{family.name} {family.alpha:.17g} {family.beta:.17g} {family.d} {family.n} {seed} {index}"
        )
        self.rng = self._stream("design")
        """Draws the distribution, if that is random, and then the evaluation points."""
        self.family = family.realise(self.rng)
        self._training = training or Training()
        other = self._training.family
        # The same stream gives two random families of one kind the same signs.
        self._source = other.realise(self._stream("design")) if other else self.family
        self._held: dict[int, tuple[Floats, Floats]] = {}
        self.estimator_seed = int(self._entropy("estimator")[0])

    def _entropy(self, purpose: str) -> np.ndarray:
        return np.frombuffer(blake2b(f"{self._key} {purpose}".encode(), digest_size=16).digest(), "<u4")

    def _stream(self, purpose: str) -> Generator:
        return Generator(SFC64(self._entropy(purpose)))

    def _draw(self, number: int) -> tuple[Floats, Floats, Floats]:
        """X, the labels, and g before any label noise."""
        rng, size = self._stream(f"chunk {number}"), min(CHUNK, self.family.n - number * CHUNK)
        X, y, g = self._source.sample(rng, size)
        return X, self._training.flipped(y, rng), g

    def chunk(self, number: int) -> tuple[Floats, Floats]:
        """X, and two responses: the labels, and the chance that each had of being 1."""
        if number in self._held:
            return self._held[number]
        X, y, g = self._draw(number)
        responses = np.array([y, self._training.noisy_eta(g)])
        if number * CHUNK * (self.family.d + 2) < HELD_FLOATS:
            self._held[number] = X, responses.T
        return X, responses.T

    def chunks(self, numbers: range | None = None) -> Iterator[tuple[Floats, Floats]]:
        for number in range(chunk_count(self.family.n)) if numbers is None else numbers:
            yield self._draw(number)[:2]

    def sample(self) -> tuple[Floats, Floats]:
        X, y = map(np.concatenate, zip(*self.chunks(), strict=True))
        return X, y


def sample_checksum(job: Job, index: int) -> int:
    """Tells whether a replicate's sample is still drawn as it was. Single precision hides the processor."""
    X, y = next(Replicate(job.family, job.seed, index, job.training).chunks())
    return zlib.crc32(np.column_stack([X[-256:], y[-256:]]).astype("<f4").tobytes())
