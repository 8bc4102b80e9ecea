"""The sentences of the rate table, made from the codes and values of its remarks."""

from collections.abc import Callable, Sequence
from string import Formatter
from textwrap import shorten
from typing import Any

from fastrates.results.verdicts import Remark

VERDICTS = {
    "agrees": "The whole interval lies within the tolerance of the theory, and the slope is not leaving it.",
    "consistent": "The interval holds the theory, and the slope does not fall significantly, but the "
    "interval is too wide to show agreement.",
    "preasymptotic": "The rate misses the theory at these n, with evidence that larger n will reach it.",
    "faster": "The rate lies above the theory, which an upper bound on the risk allows.",
    "slower": "The rate lies below the theory.",
    "levels_off": "The error does not keep falling, so it has no rate.",
    "inconclusive": "The results do not settle the matter.",
    "no_theory": "There is no exponent to compare with.",
    "skipped": "The family has no such member.",
}
SCOPES = {
    "limit": "the verdict says how the curve ends as n grows",
    "range": "the verdict speaks only of the measured n",
}
SOURCES = {
    "theorem": "the theorem for this kind of rule, at its best tuning and under that theorem's assumptions",
    "minimax": "the minimax rate of the class of distributions, and no claim about this rule",
    "yardstick": "the rate of a theorem whose assumptions this study breaks, through thin tails or its "
    "training, and so no guarantee",
    "expect": "the rate that the study expects",
}

_BAND = "{theory:.3f} ± {tolerance:.3g}"
_PRICE = "about {fits:rough} more fits and {seconds:duration} of CPU time"
_CAUSES = {
    "variance": "the noise stays, since each answer rests on no more labels as n grows",
    "bias": "the bias stays, since the rule gets no more flexible as n grows, and errs even when fitted to "
    "the true probabilities of its labels",
    "training": "the training distribution teaches the rule to err, however large the sample",
}
# What follows a bar is advice, which a footnote leaves out.
_GROUNDS = {
    "no_member": "no such member: {why}",
    "too_many_failures": "so many replicates failed that the rest may not be typical",
    "lasting_error": "{cause:cause}",
    "flat": "the curve levels off over these n, at about {level:.2g}",
    "no_exponent": "there is no exponent to compare with",
    "few_sizes": "a verdict needs results at 3 sample sizes, and this row has {sizes}",
    "sparse": "a fit needs {fewest} nonzero values and n = {n:size} has {nonzero}|, so use smaller n, more "
    "`evaluation_points` or at least {replicates:rough} replicates, or give a family of your own a method "
    "`place`",
    "shrinking_window": "the window shrinks as n grows, and exp(-cn) needs a fixed share of the sample in it",
    "power_wins": "the risk does not fall like exp(-cn) at these n",
    "unclear_decay": "not settled: the risk may fall more slowly than exp(-cn)",
    "exponential_wins": "the constant c is positive, and exp(-cn) fits better than a power law",
    "slow_end": "with this tuning the exponent tends to at most {exponent:z.2f}, which is below " + _BAND,
    "may_slow": "not settled: with this tuning the exponent may fall to {exponent:z.2f} at larger n",
    "on_its_way": f"the rate lies outside {_BAND} at these n, but with this tuning it tends to the theory",
    "above": f"the rate lies above {_BAND}, which an upper bound allows",
    "below": "the rate falls short of " + _BAND + ", and on the upper half of these n it is {upper:z.3f}",
    "bends": "not settled: the slope goes from {first:z.2f} to {last:z.2f} and may go further",
    "within": f"the interval lies within {_BAND}",
    "holds_theory": "the interval holds {theory:.3f}, but the noise could hide a fall of the slope by "
    "{fall:.2f} from the lower half of these n to the upper",
    "too_wide": f"the noise leaves open whether the rate lies within {_BAND} and stays there",
}
_ADVICE = {
    "ask_for_verdict": f"`precision: verdict` in place of `replicates` would probably settle it, with "
    f"{_PRICE}",
    "more_replicates": "raising `replicates` to {replicates:rough} would probably settle it, with " + _PRICE,
    "larger_n": "more replicates would not settle it, but n up to {n:size} may, with " + _PRICE,
    "set_expect": "`expect` would set one",
    "capped": "the cap on replicates stopped it at ± {reached:.2g}, and ± {precision:g} would take "
    "{seconds:duration} more of CPU time, with a cap of about {replicates:rough}",
}
_RESERVATIONS = {
    "narrow_win": "the exponential fits better than a power law in only {share:.0%} of the resamples",
    "easy_family": "this family is easier than the worst of its class, so rules can beat the theory "
    "on it|; to see whether a rule reaches the minimax rate, use `holder`",
    "bent": "the curve is far from straight, with a drift of {drift:.2f}",
    "predicted_slope": "the slope predicted from bias and variance goes on to {exponent:z.2f} at larger n",
    "logarithm": "a rate with the factor (log n)^{power:z.1f} would explain the miss",
    "self_check": "the realised mean is {ratio:.3g} times the conditional one, which is beyond chance, "
    "so the realised one is used",
    "approximation": "the interval is widened for the conditional risk's relative error of up to {error:.1g}",
    "few_carry": "the interval cannot be trusted, since a few replicates carry the mean at n = {n:size}"
    "{others:others}",
    "rare_designs": "the interval cannot be trusted, since rare samples of X carry the mean at n = {n:size}, "
    "which needs about {wanted:size} replicates",
    "left_out": "the fit leaves out n from {n:size} up, for too few nonzero risks",
    "only_zeros": "with only zeros at n = {n:size}, the mean there is below {bound:.2g}|, and "
    "on a family of your own a method `place` may find rarer mistakes",
    "fallbacks": "at n = {n:size}, {share:.0%} of the fits had too few points nearby, and fell back on a "
    "lower degree or a constant",
    "few_cells": "the cells are so few that the floor's slope is far from its limit of {exponent:.3f}",
    "oracle_edge": "the best {name} is at an end of those tried at n = {n:size}{others:others}, so a better "
    "one may lie beyond",
    "with_logarithm": "the theory is the slope of n^-{exponent:.3f} (log n)^{power:g} over these n",
    "failures": "{failed} of {tried} replicates failed{cause:commonest}",
    "failures_could_move": "had they finished, the rate could lie anywhere from {low:z.2f} to {high:z.2f}",
    "partial": "only {done} of its {jobs} jobs have finished",
    "warnings": "the fits gave {count:warnings}{text:commonest}",
    "no_probabilities": "the rule gives no probabilities or no classes, so it has no such error",
}
_FACTS = {
    "position": "it stands at {position:z.2f} from the floor (0) to chance (1)",
    "c_limit": "as n grows c tends to {c:.3g}",
}
_SENTENCES = _GROUNDS | _ADVICE | _RESERVATIONS | _FACTS
_NO_FOOTNOTE = ("within", "too_wide", "exponential_wins", "no_exponent", "above", "below", *_ADVICE, *_FACTS)
"""A table's own numbers show these, or they matter only to whoever runs the study."""


def size(n: float) -> str:
    return f"{n:.0f}" if n < 1e5 else f"{n:.2g}".replace("e+0", "e").replace("e+", "e")


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit, length = next((unit for unit in units.items() if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{_rough(max(2, seconds / length))} {unit}"


def _rough(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return size(rounded) if rounded >= 100 else f"{rounded:g}"


_FORMATS: dict[str, Callable[[Any], str]] = {
    "size": size,
    "rough": _rough,
    "duration": _duration,
    "cause": _CAUSES.__getitem__,
    "others": lambda count: f" and {count} more of the sizes" * (count > 0),
    "warnings": lambda count: f"{count} warning{'s' * (count > 1)}",
    "commonest": lambda text: text and f", most often “{shorten(text, 160, placeholder=' …')}”",
}


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return _FORMATS[format_spec](value) if format_spec in _FORMATS else format(value, format_spec)


def limit_digits(ground: Remark) -> int:
    """The significant digits that a limit has. That of a bias is simulated on few points."""
    return 1 if ground.get("cause") == "bias" else 2


def _clause(remark: Remark, advice: bool) -> str:
    template = _SENTENCES[remark["code"]]
    if "limit" in remark:
        template += f", so it levels off at about {remark['limit']:.{limit_digits(remark)}g}"
    if remark["code"] == "on_its_way" and "n" in remark:
        template += ", whose slope the predicted curve has from n = {n:size}"
    return _Formatter().format(template.replace("|", "") if advice else template.partition("|")[0], **remark)


def reason(remarks: Sequence[Remark], advice: bool = True) -> str:
    text = "; ".join(_clause(remark, advice) for remark in remarks)
    return text and f"{text[0].upper()}{text[1:].rstrip('.')}."


def footnotes(remarks: Sequence[Remark]) -> list[str]:
    """For a paper: a sentence, with no advice, for each remark that a reader of the table needs."""
    return [reason([remark], advice=False) for remark in remarks if remark["code"] not in _NO_FOOTNOTE]
