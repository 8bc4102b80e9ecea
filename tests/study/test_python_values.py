"""A study given as a mapping, as `fastrates.run` takes it."""

import json
from fractions import Fraction

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from studying import grid_of, job_of

from fastrates.errors import StudyError
from fastrates.study.grid import estimators_of

SVM = "sklearn.svm:SVC"


class Mine:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, X, y):
        pass


def build():
    return Mine()


def test_ranges_tuples_and_arrays_are_lists():
    plain = {"alpha": [0.5, 1], "beta": 1, "n": [100, 1000], "seed": [0, 1], "points": [[0.5]]}
    fancy = {
        "alpha": (Fraction(1, 2), np.float32(1)),
        "beta": np.int64(1),
        "n": 10 ** np.arange(2, 4),
        "seed": range(2),
        "points": np.full((1, 1), 0.5),
    }
    assert grid_of(**fancy).fingerprint == grid_of(**plain).fingerprint


def test_a_huge_range_is_refused_without_being_listed():
    with pytest.raises(StudyError, match="too long"):
        grid_of(seed=range(10**15))


def test_params_keep_their_types():
    params = {"a": "1", "b": "no", "c": (10, 10), "d": 1.0, "e": "0,5", "f": {"0": None}, "g": "(x)"}
    assert repr(job_of(estimators={"name": SVM, "params": params}).rule.params) == repr(params)


def test_numpys_numbers_in_params_are_plain_data():
    jobs = [
        job_of(estimators={"name": SVM, "params": {"degree": degree, "C": C, "shrinking": shrinking}})
        for degree, C, shrinking in ((2, 0.5, True), (np.int64(2), np.float64(0.5), np.True_))
    ]
    assert jobs[0].key == jobs[1].key


def test_a_param_that_is_not_plain_data_never_shares_a_job():
    def grid(value):
        return grid_of(estimators={"name": SVM, "params": {"kernel": value}}, n=[50, 100])

    one, other = grid(lambda X, Y: X @ Y.T), grid(lambda X, Y: 2 * X @ Y.T)
    assert len({job.key for job in one.jobs + other.jobs}) == 4
    assert json.loads(json.dumps(grid(np.ones(2)).study))["estimators"][0]["params"] == {
        "kernel": "array([1., 1.])"
    }


def test_live_objects_get_readable_labels_that_differ():
    estimators = [
        *(Mine, build, KNeighborsClassifier(), KNeighborsClassifier(n_neighbors=1)),
        *(lambda: Mine(1), lambda: Mine(2), {"name": Mine(3), "label": "third"}, "knn"),
    ]
    grid = grid_of(estimators=estimators)
    assert [row.label for row in grid.rows] == list(estimators_of(grid.study))
    assert list(estimators_of(grid.study)) == [
        *("Mine", "build", "KNeighborsClassifier", "KNeighborsClassifier(n_neighbors=1)"),
        *("lambda 1", "lambda 2", "third", "knn"),
    ]
    assert len({job.key for job in grid.jobs}) == len(estimators)


def test_a_live_class_takes_formulas():
    grid = grid_of(sweep={"s": [1, 2]}, estimators={"name": Mine, "params": {"shift": {"formula": "s*n"}}})
    assert [job.rule.params for job in grid.jobs] == [{"shift": 500}, {"shift": 1000}]


@pytest.mark.parametrize("thing", [5, None, ("label", Mine), object()], ids=["5", "None", "pair", "object"])
def test_what_cannot_be_an_estimator_is_refused(thing):
    with pytest.raises(StudyError, match="an object with a method fit"):
        grid_of(estimators=[thing])


def test_an_entrys_settings_may_be_arrays_tuples_and_paths(tmp_path):
    (table := tmp_path / "table.bin").write_text("one")

    def grid(mean, inputs):
        family = {"name": "gaussian", "class_1": {"mean": mean}}
        return grid_of(family=family, d=2, estimators={"name": SVM, "inputs": inputs})

    assert grid(np.array([1, 2]), (table,)).fingerprint == grid([1, 2], [str(table)]).fingerprint


def test_a_function_in_place_of_a_number_is_refused():
    with pytest.raises(StudyError, match=r'key "estimators.k": .*function.* is not a number'):
        grid_of(estimators={"name": "knn", "k": lambda n: n**0.5})


def test_a_class_in_place_of_a_label_is_refused():
    with pytest.raises(StudyError, match="this must be text"):
        grid_of(estimators={"name": "knn", "label": Mine})
