"""A date has no one value as a number, so every way of passing one is refused with the remedy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrates import LocalPolynomialClassifier, LocalPolynomialRegressor

DAYS = np.arange(60)
START = np.datetime64("2024-01-01")
DATES, Y = pd.Series((START + DAYS).astype("datetime64[s]")), np.sin(DAYS / 5)
COLUMNS = {
    "dates": DATES,
    "nanoseconds": DATES.dt.as_unit("ns"),
    "a time zone": DATES.dt.tz_localize("UTC"),
    "spans": DATES - DATES[0],
    "periods": DATES.dt.to_period("D"),
    "categories": DATES.astype("category"),
    "Python's dates": DATES.dt.date,
    "NumPy's dates as objects": pd.Series(list(START + DAYS), dtype=object),
}
FEATURES = {
    **{unit: (START + DAYS).astype(f"datetime64[{unit}]")[:, None] for unit in ("D", "ns")},
    "an array of spans": DAYS.astype("timedelta64[D]")[:, None],
    "a list": [[day] for day in START + DAYS],
    "a mixed list": [[np.timedelta64(day, "ns"), 0.5] for day in DAYS],
    **{name: column.to_frame("when") for name, column in COLUMNS.items()},
    **{f"{name} beside numbers": pd.DataFrame({"x": Y, "when": column}) for name, column in COLUMNS.items()},
}
REMEDY = r'dates or time spans.*np.timedelta64\(1, "D"\)'


@pytest.mark.parametrize("name", FEATURES)
def test_dates_are_refused_as_features(name):
    X = FEATURES[name]
    model = LocalPolynomialRegressor(9).fit(np.ones(np.shape(X)) * DAYS[:, None], Y)
    for call in model.predict, model.gradient, lambda X: LocalPolynomialClassifier().fit(X, Y > 0):
        with pytest.raises(ValueError, match=REMEDY):
            call(X)
    with pytest.raises(ValueError, match="column 'when' of X" if hasattr(X, "columns") else "^X holds"):
        model.fit(X, Y)


@pytest.mark.parametrize("name", COLUMNS)
def test_dates_are_refused_as_responses_and_weights(name):
    with pytest.raises(ValueError, match=f"^y holds {REMEDY}"):
        LocalPolynomialRegressor().fit(DAYS[:, None], COLUMNS[name])
    with pytest.raises(ValueError, match=f"^sample_weight holds {REMEDY}"):
        LocalPolynomialRegressor().fit(DAYS[:, None], Y, COLUMNS[name])


def test_the_remedy_gives_one_fit_whatever_the_units_of_fitting_and_predicting():
    def days(unit):
        return ((DATES.dt.as_unit(unit) - START) / np.timedelta64(1, "D")).to_frame("day")

    expected = LocalPolynomialRegressor().fit(DAYS[:, None], Y).predict(DAYS[:, None])
    assert_allclose(LocalPolynomialRegressor().fit(days("s"), Y).predict(days("ns")), expected, atol=1e-12)


def test_dates_may_name_classes():
    labels = START + DAYS // 30
    assert_array_equal(
        LocalPolynomialClassifier(3).fit(DAYS[:, None], labels).predict([[5], [50]]), labels[[5, 50]]
    )
