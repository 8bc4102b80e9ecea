"""A laboratory for the convergence rates of classifiers."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without loading the scientific stack.
_HOMES = {
    "LocalPolynomialClassifier": "smoothers",
    "LocalPolynomialRegressor": "smoothers",
    "NoSuchMember": "families.base",
    "compare_estimators": "results.pairs",
    "compare_rates": "results.pairs",
    "draw_figure": "report.figures",
    "fit_rates": "results.rates",
    "open_results": "opening",
    "redraw": "redrawing",
    "risk_table": "results.risks",
    "run": "api",
    "snakefile": "shipped",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastrates' has no attribute {name!r}")
    return getattr(import_module(f"fastrates.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
