"""Fitted estimators as files that hold only data: a NumPy archive, with a JSON header and the arrays.

docs/saving.md describes the format. Loading builds nothing but the classes that `_known_class` lists.
"""

import json
import os
import secrets
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator

import talweg
from talweg import losses, penalties
from talweg.linear.frames import Encoding, by_name

FORMAT, VERSION = "talweg-model", 1

_NEEDED_TO_PREDICT = ("coef_", "intercept_", "loss_", "has_offset_", "encoding_")
# What zipfile, NumPy and json raise on damaged contents, and `_build` on a damaged header.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, TypeError, AttributeError


@dataclass(frozen=True)
class Unsaved:
    """Stands for a parameter that was code, such as a scorer. The model predicts; to refit it, set that again."""

    name: str


def save(model: Any, path: str | os.PathLike[str]) -> None:
    kind = type(model)
    if getattr(talweg, kind.__name__, None) is not kind:
        raise ValueError(f"{kind.__name__} is not one of talweg's own estimators, so it holds code; pickle it instead")
    parameters = model.get_params(deep=False)
    state = {name: value for name, value in vars(model).items() if name not in parameters}
    if not _is_known(loss := state.get("loss_", losses.Loss())):
        if type(loss).predict is not losses.Loss.predict:
            raise ValueError(f"The model predicts with the code of {type(loss).__name__}; pickle it instead")
        state["loss_"] = losses.Loss()
    state.pop("_metadata_request", None)
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "class": kind.__name__,
        "parameters": {name: _encode(value, arrays, may_omit=True) for name, value in parameters.items()},
        "state": {name: _encode(value, arrays) for name, value in state.items()},
    }
    _write_atomically(path, {"header": np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8), **arrays})


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that its ``save`` method wrote. No code in the file is run."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError(f"its format is {header['format']!r}")
                if header["version"] == VERSION:
                    return _build(header, archive)
        except (ValueError, *_DAMAGE) as error:
            raise ValueError(f"{os.fspath(path)} is not a saved talweg model, or is damaged: {error}") from error
    raise ValueError(
        f"{os.fspath(path)} has version {header['version']!r} of the format, but this talweg reads version {VERSION}; "
        "upgrade talweg"
    )


def _build(header: dict[str, Any], arrays: Any) -> Any:
    kind = getattr(talweg, header["class"]) if header["class"] in talweg.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise ValueError(f"{header['class']!r} is not an estimator")
    model = kind(**{name: _decode(value, arrays) for name, value in header["parameters"].items()})
    for name, value in header["state"].items():
        if hasattr(kind, name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        vars(model)[name] = _decode(value, arrays)
    if missing := [name for name in _NEEDED_TO_PREDICT if name not in header["state"]]:
        raise ValueError(f"it lacks {missing}")
    if np.size(model.intercept_) not in (1, len(model._dense_coef())):
        raise ValueError("the shapes of coef_ and intercept_ do not match")
    return model


def _write_atomically(path: str | os.PathLike[str], arrays: dict[str, Any]) -> None:
    """A reader sees the old file or the whole new one, whenever the process stops."""
    target = Path(path).resolve()
    draft = target.with_name(f".talweg-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)  # not the draft, of which the user knows nothing
        raise
    finally:
        draft.unlink(missing_ok=True)


def _known_class(name: str) -> Any:
    """The losses, the penalties, scikit-learn's splitters, and our own records."""
    for module in (losses, penalties):
        if name in module.__all__:
            return getattr(module, name)
    kind = vars(model_selection).get(name)
    if isinstance(kind, type) and hasattr(kind, "get_n_splits"):
        return kind
    return {"Encoding": Encoding, "Unsaved": Unsaved}.get(name)


def _is_known(value: Any) -> bool:
    return _known_class(type(value).__name__) is type(value)


def _arguments(value: Any) -> dict[str, Any]:
    """Those that would build it again."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    stored = vars(value) | getattr(value, "cvargs", {})  # where the repeated splitters keep n_splits
    return {name: stored[name] for name in signature(type(value)).parameters if name in stored}


def _encode(value: Any, arrays: dict[str, NDArray[Any]], may_omit: bool = False) -> Any:
    """As JSON. What JSON lacks becomes an object whose first key says what it is."""
    encode = partial(_encode, arrays=arrays, may_omit=may_omit)
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | range):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if (labelled := by_name(value)) is not None:
        return {"dict": [encode(list(pair)) for pair in labelled.items()]}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return {"csr": encode([matrix.data, matrix.indices, matrix.indptr]), "shape": matrix.shape}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": encode(array.ravel().tolist()), "shape": array.shape}
        arrays[name := f"array{len(arrays)}"] = array
        return {"array": name}
    if not _is_known(value):
        if not may_omit:
            raise ValueError(f"The model holds a {type(value).__name__}, which is not plain data; pickle it instead")
        value = Unsaved(getattr(value, "__name__", type(value).__name__))
    return {"new": type(value).__name__, "with": {k: encode(v) for k, v in _arguments(value).items()}}


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"csr": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(_decode(parts, arrays)), shape=tuple(shape))
            matrix.check_format()
            return matrix
        case {"objects": items, "shape": shape}:
            return np.fromiter(_decode(items, arrays), object).reshape(shape)
        case {"array": name}:
            return arrays[name]
        case {"new": name, "with": arguments} if kind := _known_class(name):
            return kind(**{key: _decode(item, arrays) for key, item in arguments.items()})
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {str(value)[:80]}")
    return value
