"""What the tables for people hold: rates, risks, paired comparisons and tunings, with only sound digits."""

from collections.abc import Iterator, Mapping
from math import floor, isnan, log10, nan

from fastrates.report import wording
from fastrates.report.table import Line, Table
from fastrates.report.view import Comparison, Curve, StudyView
from fastrates.report.wording import MISSING, Record, counted, fixed, interval, measured, rate_text, spelled
from fastrates.results.risks import stored_risks
from fastrates.results.wording import SCOPES, SOURCES, VERDICTS, footnotes, reason

DRIFT = "Drift is the rate on the upper half of the sample sizes less that on the lower half."
EXPONENTIAL_VERDICTS = {
    "agrees": "The constant c is positive, and exp(−cn) fits better than a power law.",
    "slower": "The risk does not fall exponentially.",
}
_FORMS = {"power": "γ in a fit of n^−γ", "exponential": "c in a fit of exp(−cn)"}
_THEORY_TERMS = {
    "power": "The tolerance is ±{:g}, or half the theory if that is less.",
    "exponential": "An arrow gives the exact limit of c as n grows, where it is known.",
}
_REMARKS_ON_MEANS = ("self_check", "few_carry", "rare_designs", "warnings", "partial", "oracle_edge")


def tabulate_rates(view: StudyView, metric: str) -> Table:
    """Each curve's rate and verdict, with its reason, less the part that only repeats `agrees`."""
    lines = []
    for curve in view.curves:
        record = curve.rates[metric]
        note = reason(record["remarks"][record["verdict"] == "agrees" :])
        lines.append(Line(_keys(curve), _rate_values(record, "position"), [note] * bool(note)))
    counts = {count for curve in view.curves for count in curve.means(metric).count if count}
    replicates = "; at least {} replicates" if len(counts) > 1 else "; {} replicates"
    name = f"Rates of the {wording.metric_name(metric)}"
    return Table(view, name, lines, {}, n="; n = {}", replicates=replicates)


def tabulate_rates_for_paper(view: StudyView) -> Table:
    """The rates of the excess risk, with every term defined and without advice to whoever ran the study."""
    records, lines = [curve.rate for curve in view.live_curves], []
    for curve in view.live_curves:
        values = _rate_values(curve.rate, "regime", "n", "replicates") | {
            "verdict": spelled(curve.rate["verdict"])
        }
        lines.append(Line(_keys(curve), values, footnotes(curve.rate["remarks"])))
    words = {record[name] for record in records for name in ("model", "theory_source", "verdict", "scope")}

    def meanings(glossary: Mapping[str, str]) -> dict[str, str]:
        """Of the words that the table uses."""
        return {word: meaning for word, meaning in glossary.items() if word in words}

    verdicts = meanings(VERDICTS if "power" in words else VERDICTS | EXPONENTIAL_VERDICTS)
    sources = (f"“{source}” is {meaning}" for source, meaning in meanings(SOURCES).items())
    scopes = (f"with “{scope}” {meaning}" for scope, meaning in meanings(SCOPES).items())
    definitions = {
        "rate": f"The rate is {', or '.join(meanings(_FORMS).values())} to the mean excess risk, over "
        f"{_fitted_over(records)}.",
        "drift": DRIFT,
        "position": "Theory is the slope of the minimax floor, and position runs from the floor (0) "
        "to chance (1).",
        "source": f"Source of the theory: {'; '.join(sources)}.",
        "theory": " ".join(meanings(_THEORY_TERMS).values()).format(view.tolerance),
        "limit": "Limit is the excess risk that remains as n grows.",
        "verdict": " ".join(
            f"“{spelled(v).capitalize()}”: {text[0].lower()}{text[1:]}" for v, text in verdicts.items()
        ),
        "scope": f"Scope: {'; '.join(scopes)}.",
    }
    table = Table(view, "Rates of the excess risk", lines, definitions)
    table.terms += _shared_terms(view, view.live_curves)
    return table


def _rate_values(record: Record, *hidden: str) -> dict[str, str]:
    """The texts of a line of the rate table. A hidden column is blank, and so is left out."""
    exponential, facts = record["model"] == "exponential", {r["code"]: r for r in record["remarks"]}
    decay = "exp(−cn)" if isnan(record["c_limit"]) else f"c → {rate_text(record, 'c_limit')}"
    rate, *ends = wording.rate_texts(record)
    return {
        "rate": "c = " * (exponential and rate != MISSING) + rate,
        "95% interval": interval(*ends),
        "drift": rate_text(record, "drift"),
        "theory": decay if exponential else rate_text(record, "theory"),
        "source": record["theory_source"] or MISSING,
        "regime": record["regime"].replace("none", MISSING) if record["theory_source"] else MISSING,
        "position": fixed(facts.get("position", {}).get("position", nan), 2),
        "limit": wording.risk_limit(record),
        "n": wording.size_range([record]),
        "replicates": counted(record["replicates"]),
        "failed": counted(record["failed"]),
        "scope": record["scope"] or MISSING,
        "verdict": record["verdict"],
    } | dict.fromkeys(hidden, MISSING)


def tabulate_risks(view: StudyView) -> Table:
    """The Bayes, total and excess risk of each curve at each n."""
    records = {(view.curve_of(r), r["n"]): r for r in stored_risks(view.dataset).to_dict("records")}
    definition = (
        f"The total risk is the {'mean loss' if view.loss else 'probability of a wrong label'}, the Bayes "
        f"risk is "
        "its least possible value, and the excess risk is their difference. The excess risk is a mean over "
        "the replicates. Each entry has ± one standard error, unless that is below its last digit."
    )
    lines = [_risk_line(*key, record) for key, record in records.items()]
    table = Table(view, "Risks", lines, {"excess risk": definition})
    table.terms += _shared_terms(view, view.live_curves)
    return table


def _risk_line(curve: Curve, n: int, record: Record) -> Line:
    i, notes = curve.n.searchsorted(n), _notes_on_mean(curve, n)
    excess = measured(record["excess_risk"], record["excess_risk_se"])
    total = measured(record["risk"], record["risk_se"])
    if (bound := curve.metric_means.upper_bound[i]) > 0:
        most, decimals = record["bayes_risk"] + bound, 1 - floor(log10(bound))
        excess = f"< {wording.significant(bound, 2)}"
        total = MISSING if isnan(most) else f"< {fixed(most, decimals)}"
        notes.append("Every replicate has a risk of zero, so this is a 95% upper bound.")
    elif record["replicates"] and isnan(curve.metric_means.low[i]):
        notes.append("There are too few nonzero risks for the standard error to be trusted.")
    values = {
        "replicates": f"{record['replicates']:,}",
        "failed": counted(record["failed"]),
        "Bayes risk": measured(record["bayes_risk"], curve["bayes_risk_se"][i]),
        "total risk": total,
        "excess risk": excess,
    }
    for metric in curve.view.further_metrics:
        values[wording.metric_name(metric)] = measured(record[metric], record[f"{metric}_se"])
    return Line(_keys(curve) | {"n": counted(n)}, values, notes)


def tabulate_comparisons(view: StudyView) -> Table:
    """The difference of each pair's rates, beside the ratio of its risks at the largest n."""
    pairs = view.comparisons
    definitions = {
        "difference": "The difference is the estimator's rate less the baseline's, and is positive where the "
        "estimator's excess risk falls faster. Rates are fitted over "
        f"{_fitted_over([pair.difference for pair in pairs])}.",
        "risk ratio": "The risk ratio is the estimator's mean excess risk over the baseline's. The "
        "95% intervals are paired, replicate by replicate, unless an unpaired one is far narrower."
        + " A baseline given as a value is the same estimator at that value."
        * bool(view.baselined),
        "limit": "Limit is the ratio that is expected as n grows.",
    }
    table = Table(
        view, "Paired comparisons", list(map(_comparison_line, pairs)), definitions, n="; ratios at n = {}"
    )
    table.terms += _shared_terms(view, [side for pair in pairs for side in pair.sides])
    return table


def _comparison_line(pair: Comparison) -> Line:
    last, (curve, baseline) = pair.ratios[-1], pair.sides
    difference, *difference_ends = wording.rate_texts(pair.difference, "difference")
    ratio, *ratio_ends = wording.ratio_texts(last)
    values = {
        "difference": difference,
        "95% interval": interval(*difference_ends),
        "n": counted(last["n"]),
        "risk ratio": ratio,
        "its interval": interval(*ratio_ends),
        "limit": wording.limit_text(last["limit"]),
        "failed": counted(curve.rate["failed"] + baseline.rate["failed"]),
    }
    notes = [
        f"{role}: {note[0].lower()}{note[1:]}"
        for role, side in (("Estimator", curve), ("Baseline", baseline))
        for note in _notes_on_mean(side, last["n"])
    ]
    if curve.rate["basis"] != baseline.rate["basis"]:
        notes.append(
            "Only one of the two is averaged over the labels. So both are compared by their actual fits, and "
            "the numbers differ a little from those of the other tables."
        )
    keys = {"baseline": pair.baseline_name if pair.along else baseline.label} | _keys(pair, baseline.oracle)
    return Line(keys, values, notes)


def tabulate_tunings(view: StudyView) -> Table:
    """The tuning of each curve, or the choice of an oracle, at the smallest and the largest n."""

    def tuning(curve: Curve, i: int) -> str:
        if isnan(choice := curve["oracle_choice"][i]):
            return curve["tuning"][i] or MISSING
        values = view.study["sweep"][curve.oracle]
        return f"{curve.oracle} = {values[int(choice)] if isinstance(values[0], str) else f'{choice:g}'}"

    lines = [
        Line(_keys(curve), {"at the smallest n": tuning(curve, 0), "at the largest n": tuning(curve, -1)}, [])
        for curve in view.live_curves
    ]
    return Table(view, "Tunings", lines, {})


def _keys(curve: Curve, other_oracle: str | None = None) -> dict[str, str]:
    """The estimator and its place. α, β and d are in the title where they have one value."""
    view, keys = curve.view, {"estimator": curve.label}
    for name in view.axes:
        if name in view.varying or name in view.study.get("sweep", ()):
            ignored = "best" if name in (curve.oracle, other_oracle) else "any"
            keys[wording.SYMBOLS.get(name, name)] = view.texts[name].get(curve.cell.get(name, nan), ignored)
    return keys


def _shared_terms(view: StudyView, curves: list[Curve]) -> Iterator[str]:
    """What any table of these curves has to say: the settings that are formulas, and what a mean is of."""
    owners = {"The family": view.study["family"]} | {f"“{c.name}”": c.entry for c in curves if not c.oracle}
    for owner, entry in owners.items():
        if settings := [f"{key} = {formula}" for key, formula in view.formulas(entry)]:
            yield f"{owner} has {wording.listed(settings)}."
        if samples := entry.get("train_on"):
            yield f"{owner} is fitted to {wording.listed(samples)}."
    for name, sample in ({"target": view.training} | view.study.get("samples", {})).items():
        if sample or "samples" in view.study:
            yield view.describe_sample(name, sample)
    if any(curve.rate["failed"] for curve in curves):
        yield "Failed replicates gave no result and are left out."
    realised = [curve.name for curve in curves if curve.rate["basis"] != "conditional"]
    if len(realised) < len(curves):
        but = f", except in rows of {wording.listed(realised)}" if realised else ""
        yield f"Each replicate's risk is its expectation over the responses given the sample of X{but}."
    if any(curve.oracle for curve in curves):
        yield "An oracle takes the best of the values tried at each n, as chosen on other replicates."


def _fitted_over(records: list[Record]) -> str:
    fewest = min((record["replicates"] for record in records if record["n_max"]), default=0)
    return f"n = {wording.size_range(records)}, with at least {fewest:,} replicates at each n"


def _notes_on_mean(curve: Curve, n: int) -> list[str]:
    """The remarks that bear on a curve's mean risk at this n, whatever its rate."""
    return footnotes(
        [r for r in curve.rate["remarks"] if r["code"] in _REMARKS_ON_MEANS and r.get("n", 0) <= n]
    )
