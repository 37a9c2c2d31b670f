"""Reading the vectors in a MATLAB file, also those in matrices and structures."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from met_gui.errors import MetError, one_line
from met_gui.logs.table import SIMULATED_MARK, Column, Table, require_modest_size
from met_gui.model.geometry import Array
from met_gui.model.notes import list_names
from met_gui.recording.joint_channels import origins_in

_EXPORT_LISTS = ("channel_names", "channel_units", "channel_variables")


def _load(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    try:
        with path.open("rb") as stream:
            require_modest_size(sum(math.prod(shape) for _, shape, _ in whosmat(stream)), 1)
            return dict(loadmat(stream, simplify_cells=True))
    except NotImplementedError:
        raise MetError("it is a MATLAB 7.3 file, which MET does not read; save it again with save -v7") from None
    except MetError:
        raise
    except Exception as error:  # SciPy raises whatever the damage leads it to
        raise MetError(f"it is damaged, or is no MATLAB file ({one_line(error)}); save it with save -v7") from error


def _vectors(name: str, value: object, others: list[str]) -> Iterator[tuple[str, Array]]:
    """Yield each vector with its name. What is not one goes to ``others``."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _vectors(f"{name}.{key}", member, others)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1 and value.ndim <= 2:
        if value.ndim == 1:
            yield name, value.astype(float)
            return
        columns = value.T if len(value) >= value.shape[1] else value
        require_modest_size(1, len(columns))
        yield from ((f"{name}({number})", column.astype(float)) for number, column in enumerate(columns, 1))
    else:
        others.append(f"{name} = {value:.6g}" if isinstance(value, int | float) else name)


def read_mat(path: Path) -> list[Table]:
    """Return a table for each length of vector, the longest first."""
    variables = {name: value for name, value in _load(path).items() if not name.startswith("__")}
    headings, title = {}, str(variables.get("title", ""))
    if all(name in variables for name in _EXPORT_LISTS):  # MET's own export
        names, units, keys = (np.atleast_1d(variables[name]) for name in _EXPORT_LISTS)
        spelt = zip(names, units, keys, strict=False)
        headings = {str(key): f"{name} [{unit if isinstance(unit, str) else '-'}]" for name, unit, key in spelt}
        variables = {key: variables[key] for key in headings if key in variables}
    by_length: dict[int, list[Column]] = {}
    others: list[str] = []
    for key, value in variables.items():
        for name, values in _vectors(headings.get(key, key), value, others):
            by_length.setdefault(len(values), []).append(Column(name, np.where(np.isinf(values), np.nan, values)))
    if not by_length:
        raise MetError("it holds no vector of numbers; save each signal as one, and not as a table or a timeseries")
    tables = [
        Table(path, by_length[length], simulated=SIMULATED_MARK in title, origins=origins_in(title))
        for length in sorted(by_length, reverse=True)
    ]
    if others:
        tables[0].notes.append(f"Not vectors of numbers, so left out: {list_names(others)}.")
    return tables
