"""A study's dataset as users get it: loaded, and shown with its rates in a notebook."""

from pathlib import Path

import xarray as xr

from fastrates.storage.archive import COMPLETE, open_lazily


class Results(xr.Dataset):
    """An ordinary dataset. Its rates are those of the whole study, so a selection does not show them."""

    __slots__ = ("_whole",)

    @classmethod
    def of(cls, dataset: xr.Dataset) -> "Results":
        loaded = dataset.load()
        results = cls(loaded.data_vars, loaded.coords, loaded.attrs)
        results._whole = True
        return results

    def _repr_html_(self) -> str:
        from fastrates.report.notebook import results_html

        return results_html(self) if getattr(self, "_whole", False) else super()._repr_html_()


def open_results(path: str | Path) -> xr.Dataset:
    """Load a study's dataset, given its folder or the path of its `results.zarr` or `partial.zarr`."""
    path = Path(path).expanduser()
    if (path / COMPLETE).is_dir() or path.suffix != ".zarr":
        path /= COMPLETE
    if not path.is_dir():
        raise FileNotFoundError(
            f"there is no {path}; give a study's folder, such as results/fast, after a run"
        )
    return Results.of(open_lazily(path))
