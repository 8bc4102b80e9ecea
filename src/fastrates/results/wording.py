"""The sentences of the rate table, made from the codes and values of its remarks."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from fastrates.results.means import FEWEST_NONZERO
from fastrates.results.verdicts import FAILING, Remark

VERDICTS = {
    "agrees": "The whole interval lies within the tolerance of the theory, and nothing shows the slope leaving.",
    "preasymptotic": "The rate misses the theory at these n, and there is evidence that larger n will reach it.",
    "faster": "The rate lies above the theory, which an upper bound on the risk allows.",
    "slower": "The rate lies below the theory, or is known to end below it.",
    "levels_off": "The error tends to a positive limit, so it has no rate.",
    "inconclusive": "The results do not settle the matter.",
    "no_theory": "There is no exponent to compare with.",
    "skipped": "The family has no such member.",
}
SOURCES = {
    "theorem": "the theorem for this kind of rule, at its best tuning",
    "minimax": "the minimax rate of the class of distributions, and no claim about this rule",
    "expect": "the rate that the study expects",
}

_BAND = "{theory:.3f} ± {tolerance:g}"
_BEYOND = "the rate lies {above:side} " + _BAND
_TEST = "which n up to {n:size} would test"
_GROUNDS = {
    "no_member": "no such member: {why}",
    "no_probabilities": "the rule gives no probabilities, so it has no such error",
    "too_many_failures": f"over {FAILING:.0%} of the replicates failed, or {10 * FAILING:.0%} at one n, "
    "and the rest may not be typical",
    "lasting_variance": "each estimate rests on a number of labels that does not grow with n, so the noise stays",
    "lasting_bias": "the rule does not get more flexible as n grows, and it errs even on labels without noise",
    "lasting_training": "the training distribution leads to other answers than the one that measures the risk",
    "flat": "the curve is flat from n = {n:size} on, and nothing else is known of it",
    "no_exponent": "there is no exponent to compare with, which `expect` would set",
    "no_such_exponent": "there is no exponent to compare with",
    "few_sizes": "a verdict needs 3 sample sizes, and there are results at {sizes}",
    "all_zero": "every replicate is zero, so there is no rate to fit unless a smaller n gives mistakes",
    "sparse": f"a fit needs {FEWEST_NONZERO} nonzero risks and n = {{n:size}} has {{nonzero}}, "
    "so use smaller n or about {replicates:rough} replicates",
    "slow_tuning": "with this tuning the exponent tends to {exponent:z.3f}, which is below " + _BAND,
    "slow_prediction": "the predicted curve tracks the risk, and its slope steadies at {exponent:z.3f}, below "
    + _BAND,
    "fast_prediction": _BEYOND + ", which an upper bound allows, and the predicted slope steadies at "
    "{exponent:.3f}",
    "bias_unseen": "not settled: the window does not shrink, so the error may level off, and its bias could not be measured",
    "within": "the interval lies within " + _BAND,
    "straddles": "the interval straddles an end of " + _BAND + ", and `precision: {precision:rough}` would "
    "probably settle it",
    "predicted": _BEYOND
    + ", but the predicted curve tracks it and has the theory's slope from n = {n:size} on",
    "tuned": _BEYOND + ", but the tuning has the theory's exponent and the slope drifts toward it, " + _TEST,
    "tuned_but_apart": "not settled: " + _BEYOND + " although the tuning has the theory's exponent, "
    "so try n up to {n:size}",
    "dying_drift": _BEYOND + ", but the drift is dying out toward a slope of {slope:.3f}, " + _TEST,
    "fallen_through": "the slope has fallen through "
    + _BAND
    + " to {slope:z.3f} on the larger sizes and may "
    "fall further, " + _TEST,
    "approaching": "not settled: " + _BEYOND + " and drifts toward it by {drift:+.3f}, but where it ends is "
    "unknown, so try n up to {n:size}",
    "falling": "not settled: the slope goes from {first:z.2f} to {last:z.2f} and may fall further, "
    "so try n up to {n:size}",
    "may_be_falling": "not settled: only the curve is known, and its slope could be falling by up to {fall:.2f} "
    "across these n, which `precision: {precision:rough}` would show",
    "steady": _BEYOND + "{above:allowed}, and the slope changes little over these n, " + _TEST,
    "noisy_drift": _BEYOND + "{above:allowed}, and its drift of {drift:+.2f} is within the noise",
    "short_drift": _BEYOND + "{above:allowed}, and its drift of {drift:+.3f} is not enough to close the gap",
    "receding": _BEYOND + "{above:allowed}, and it drifts further away by {drift:+.3f}, " + _TEST,
    "shrinking_window": "the labels in a window grow only like n^{growth:.2f}, and exp(-cn) needs a fixed share",
    "not_falling": "the risk does not fall with n, so check the tuning",
    "power_wins": "a power law fits better than exp(-cn), so check that the window does not shrink, "
    "or try n up to {n:size}",
    "either_model": "noise hides which model fits, and a smaller `precision` may settle it",
    "decay_slows": "not settled: the risk falls under half as fast at the largest n, so try n up to {n:size}",
    "exponential_wins": "the constant c is positive, and exp(-cn) fits better than a power law",
}
_RESERVATIONS = {
    "narrow_win": "the exponential fits better than a power law in only {share:.0%} of the resamples",
    "may_not_fall": "the risk may not fall at all",
    "bent": "the curve is far from straight, with a drift of {drift:.2f}",
    "predicted_slope": "the predicted slope goes on to {exponent:z.2f} at larger n",
    "bias_may_bind": "this tuning guarantees an exponent of only {exponent:.3f}, so its bias may slow it at "
    "larger n",
    "logarithm": "a factor (log n)^{power:.1f} in the rate would explain the miss",
    "self_check": "the realised mean is {ratio:.3g} times the conditional one, which is beyond chance, so the "
    "realised one is used",
    "approximation": "the interval is widened for an approximation error of up to {error:.2%} in the "
    "conditional risk",
    "few_carry": "the interval cannot be trusted, since a few replicates carry the mean at {sizes} of the sizes, "
    "first at n = {n:size}",
    "left_out": "the fit leaves out n from {n:size} up, for too few nonzero risks",
    "only_zeros": "with only zeros at n = {n:size}, the mean there is below {bound:.2g}",
    "fallbacks": "{share:.0%} of the fits fell back at n = {n:size}",
    "few_cells": "the cells are so few that the floor's slope is far from its limit of {exponent:.3f}",
    "oracle_edge": "at {sizes} of the sizes the best {name} is the first or the last one tried, so a better one "
    "may lie beyond",
    "with_logarithm": "the theory is the slope of n^-{exponent:.3f} (log n)^{power:g} over these n",
    "failures": "{failed} of {tried} replicates failed",
    "partial": "partial, from {done} of {jobs} jobs",
    "warnings": "the fits gave {count} warnings, most often: {text}",
    "capped": "the cap on replicates stopped it at ± {reached:.2g}, and ± {precision:g} would take about "
    "{replicates:rough} replicates at one n and {seconds:duration} more of CPU time",
}
_FACTS = {
    "position": "it stands at {position:z.2f} from the floor (0) to chance (1)",
    "c_limit": "as n grows c tends to {c:.3g}",
}
_SENTENCES = _GROUNDS | _RESERVATIONS | _FACTS


def size(n: float) -> str:
    return f"{n:.0f}" if n < 1e5 else f"{n:.2g}".replace("e+0", "e").replace("e+", "e")


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit, length = next((unit for unit in units.items() if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{_rough(max(2, seconds / length))} {unit}"


def _rough(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return size(rounded) if rounded >= 100 else f"{rounded:g}"


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        own = {
            "size": size,
            "rough": _rough,
            "duration": _duration,
            "side": lambda above: "above" if above else "below",
            "allowed": lambda above: ", which an upper bound allows" * above,
        }
        return own[format_spec](value) if format_spec in own else format(value, format_spec)


def _clause(remark: Remark) -> str:
    limit = ", and the limit is about {limit:.2g}" * ("limit" in remark)
    return _Formatter().format(_SENTENCES[remark["code"]] + limit, **remark)


def reason(remarks: Sequence[Remark]) -> str:
    text = "; ".join(map(_clause, remarks))
    return text and f"{text[0].upper()}{text[1:].rstrip('.')}."


def sentence(remark: Remark) -> str:
    return reason([remark])


def reservations(remarks: Sequence[Remark]) -> list[Remark]:
    """The remarks that could change how a reader takes the verdict."""
    return [remark for remark in remarks if remark["code"] in _RESERVATIONS]
