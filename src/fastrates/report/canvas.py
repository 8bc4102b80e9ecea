"""The look and layout of every figure. Colour never carries meaning alone, so figures survive greyscale.

A panel is drawn on plain Matplotlib axes. Each line with a `label` is then named once in the legend of the
whole figure. One with `gid=KEY` too means something only in its own panel, and is named just below that.
"""

import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import accumulate
from math import ceil, sqrt
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.style import context as style_context
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from fastrates.report.wording import power_of_ten

Style = dict[str, Any]
"""Keywords of a Matplotlib line."""

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#555555"
KEY = "key"

# Embedding a font is most of the cost of a PDF. So all text has one face, and it is the serif one, which
# embeds twice as fast. The other is embedded only where a label needs its glyphs.
RC: Any = {
    "font.family": ["DejaVu Serif", "DejaVu Sans"],
    "font.size": 8,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 8,
    "axes.titley": 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "legend.frameon": False,
    "text.parse_math": False,  # a label with dollar signs stays text
    "pdf.fonttype": 42,
    "ps.fonttype": 42,  # or a PDF embeds the font a second time, for the characters beyond Latin-1
}
LINE = 0.16
"""The height of a line of text, in inches, as are all lengths here."""
CHARACTER = 0.065
"""The width of a typical character, and rather too much than too little."""
PAGE = 1.5
"""The height over the width of the tallest figure that fits a page with its caption."""


@contextmanager
def _styled() -> Iterator[None]:
    """Use Matplotlib's defaults and `RC`, whatever the user's `matplotlibrc` or notebook has set."""
    with style_context(RC, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    """Keeps its style when it is saved or shown, which is when Matplotlib settles fonts and ticks."""

    savefig = _styled()(Figure.savefig)
    draw = _styled()(Figure.draw)
    get_tightbbox = _styled()(Figure.get_tightbbox)

    def content(self, format: str, **options: Any) -> bytes:
        """The figure as a file of this format."""
        self.savefig(file := BytesIO(), format=format, **options)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook shows this where pyplot has not set up its own display."""
        return self.content("png")


def explain(axes: Axes, fmt: str, label: str, color: str = GREY, **style: Any) -> None:
    """Add a legend entry for a kind of line that comes in several colours, or for what is not a line."""
    axes.plot([], [], fmt, label=label, color=color, **style)


@_styled()
def figure_of(items: Sequence[Any], draw: Callable[[Axes, Any], object], title: str) -> StyledFigure:
    """A figure with a panel for each item. Up to six stay legible at the width of a page."""
    columns = min(len(items), 2) if len(items) <= 8 else ceil(sqrt(len(items)))
    rows, (width, least_height) = ceil(len(items) / columns), (5.2, 3.0) if columns == 1 else (2.9, 2.3)
    figure = StyledFigure(dpi=150)
    FigureCanvasAgg(figure)  # so that the layout and the PNG measure each text once
    legend, heights = {}, []
    for i, item in enumerate(items, 1):
        axes: Any = figure.add_subplot(rows, columns, i)
        draw(axes, item)
        axes.set_title(_wrapped(axes.get_title(), width - 0.5))
        axes.minorticks_off()
        _set_ticks(axes.xaxis, 7 if columns == 1 else 5)
        _set_ticks(axes.yaxis, 8)
        key = {}
        for line in axes.lines:
            if line.get_gid() == KEY:
                key[_wrapped(line.get_label(), width - 0.4)] = line
            elif not line.get_label().startswith("_child"):  # as Matplotlib calls a line with no label
                legend[line.get_label()] = line
        if key:
            axes.legend(
                key.values(),
                key,
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                borderaxespad=4,
                fontsize=7,
                labelspacing=0.2,
            )
        # A list, which runs downward, takes a line of text for each unit of y.
        panel_height = 1 + LINE * axes.get_ylim()[0] if axes.yaxis_inverted() else least_height
        heights.append(panel_height + 0.8 * _height(*key))

    width *= columns
    title, bottom = _wrapped(title, 0.82 * width), _add_legend(figure, legend, width) if legend else 0
    height = _height(title) + rows * max(heights) + bottom
    height = max(min(height, PAGE * width), height - 0.4 * rows)  # the panels shrink a little to fit a page
    figure.set_size_inches(width, height)
    figure.suptitle(title, fontsize=8.5, y=1 - 0.08 / height)
    # Laid out once, since a layout engine would do it again for every format.
    figure.tight_layout(rect=(0, bottom / height, 1, 1))
    figure.set_layout_engine(None)
    return figure


def _add_legend(figure: Figure, lines: dict[str, Any], width: float) -> float:
    """Name the lines below the panels, curves before explanations. Returns the height that it takes."""
    names = sorted(lines, key=lambda name: not len(lines[name].get_xdata()))
    labels = [_wrapped(name, width - 0.7) for name in names]
    widths = sorted((0.55 + CHARACTER * len(label) for label in labels), reverse=True)
    columns = max(1, sum(total <= width for total in accumulate(widths)))
    figure.legend([lines[name] for name in names], labels, loc="lower center", ncols=columns)
    return 0.05 + ceil(len(labels) / columns) * max(map(_height, labels))


def _wrapped(text: str, width: float) -> str:
    """In up to three lines, which never break inside "d = 2"."""
    whole = text.replace(" = ", "\0")
    return textwrap.fill(whole, int(width / CHARACTER), max_lines=3, placeholder="…").replace("\0", " = ")


def _height(*texts: str) -> float:
    return LINE * sum(text.count("\n") + 1 for text in texts)


def _set_ticks(axis: Axis, most: int) -> None:
    """Round numbers, about `most` of them, on an axis of any length from part of a decade to hundreds."""
    if isinstance(axis.get_major_locator(), FixedLocator):
        return
    low, high = axis.get_view_interval()
    logarithmic = axis.get_scale() == "log"
    if logarithmic and high > 8 * low:
        steps = (1, 2, 5) if high < low * 2**most else (1, 3) if high < low * 3**most else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=most + 1))
    else:
        axis.set_major_locator(MaxNLocator(most - 2, steps=[1, 2, 5, 10], min_n_ticks=2))
    plain = not logarithmic or (low > 1e-5 and high < 10**most / 10)
    axis.set_major_formatter(lambda x, _: f"{x:z,.7g}".replace("-", "−") if plain else power_of_ten(x))
