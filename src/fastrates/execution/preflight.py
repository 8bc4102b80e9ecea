"""A trial of the user's own code on a tiny sample, before the grid starts."""

import re
from contextlib import suppress
from typing import Any

from fastrates.arithmetic import parse
from fastrates.execution.computing import compute
from fastrates.execution.tasks import Task, default_timeout
from fastrates.processes.workers import Lost, call
from fastrates.simulation.trials import family_problem, rule_problem
from fastrates.study.entries import FamilyEntry
from fastrates.study.grid import Row
from fastrates.study.jobs import Job
from fastrates.study.loading import Project
from fastrates.usercode.libraries import foreign_prefixes

TINY = 400
TRIALS = 3
"""Code that fails now and then is no reason to refuse a run, so this many trials in a row must fail."""


def check_own_code(project: Project, rows: list[Row]) -> None:
    """Try each of the user's families once in each cell, and each estimator once in each dimension."""
    for row in {(row.place[0], row.cell): row for row in rows}.values():
        for (key, *_), entry in row.settings.data_entries.items():
            if isinstance(entry, FamilyEntry) and entry.code:
                family: Any = row.settings.member(entry, row.cell, row.jobs[0].family.n)
                timeout = row.settings.timeout or default_timeout(3)
                try:
                    problem = call(family_problem, family, key == "family", timeout=timeout)
                except Lost as lost:
                    problem = f"a trial failed, since {lost}"
                if problem:
                    raise project.mistake(row, str(key), _with_advice(problem, row, family.params))
    for row in {(row.place, row.cell["d"]): row for row in rows}.values():
        # A fixed k, say, may need more than a tiny sample, so the smallest real job has the last word.
        jobs = row.jobs[:1]
        with suppress(ValueError):
            jobs.insert(0, row.job(min(TINY, jobs[0].family.n)))
        if problem := _estimator_problem(jobs, row.settings.timeout):
            raise project.mistake(row, "estimators", _with_advice(problem, row, jobs[0].rule.tuning))


def _estimator_problem(jobs: list[Job], timeout: float | None = None) -> str | None:
    for job in jobs:
        for index in range(TRIALS):
            limit = default_timeout(1 + job.seconds / job.replicates)
            done = compute(Task(job, range(index, index + 1), 0, timeout, limit, repeated=range(TRIALS)))
            if not done.failures:
                with suppress(Lost):
                    return done.unrepeatable or call(rule_problem, job, index, timeout=5 * (timeout or limit))
                return None
    failure = done.failures[index]
    return f"a trial on {job.size} points failed with {failure.cause}{_last_line(failure.trace)}"


def _last_line(trace: str) -> str:
    """The innermost line of the user's own files in the traceback."""
    foreign = ("<frozen", *foreign_prefixes())
    frames = re.findall(r'(File "([/<].*)", line .*)', trace)
    lines = [line for line, file in frames if not file.startswith(foreign)]
    return f" ({lines[-1]})" if lines else ""


def _with_advice(problem: str, row: Row, params: dict[str, Any]) -> str:
    """The problem with its cell, and with any argument that is text and was probably meant as a formula."""
    problem = f"at {row.cell}, {problem}"
    for key, value in params.items():
        with suppress(ValueError):
            if isinstance(value, str) and {"n", *row.cell} & set(parse(value).names):
                return f"{problem}; in params text stays text, so write {key}: {{formula: {value}}}"
    return problem
