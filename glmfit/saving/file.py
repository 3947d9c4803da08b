"""The file around a saved Model: its version, its checksum, and writing that cannot leave half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from glmfit.errors import DataError, FormulaError, choose
from glmfit.inference.model import Model
from glmfit.saving.code import FunctionsError
from glmfit.saving.contents import for_saving
from glmfit.saving.model import read_model, write_model
from glmfit.saving.values import Unwritable, decode, encode
from glmfit.saving.version1 import upgraded

FORMAT, VERSION = "glmfit model", 2
# A saved model names its format within this many bytes, so even a truncated one can be recognised.
_HEAD_BYTES = 200


class DamagedCode(DataError, FormulaError):
    """A file whose formula or terms cannot be read, or are not allowed."""


def checksum(model: Any) -> str:
    """Of the content and not of the bytes, so that a change of spacing or line ends does no harm."""
    return hashlib.sha256(json.dumps(model, separators=(",", ":"), allow_nan=False).encode()).hexdigest()


def write_file(model: Model, path: Path, groups: bool = False) -> None:
    choose("groups", groups, (True, False))
    model = for_saving(model)
    if model.imputations:
        model = replace(model, imputations=tuple(_with_groups(one, groups) for one in model.imputations))
    else:
        model = _with_groups(model, groups)
    try:
        fields = encode(write_model(model))
    except Unwritable as error:
        (value,) = error.args
        raise DataError(
            f"The model holds {value!r}, and a {type(value).__name__} cannot be saved. "
            "Convert that column to text or numbers, and refit."
        ) from None
    head = json.dumps({"format": FORMAT, "version": VERSION, "checksum": checksum(fields)})[:-1]
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(part)}" for name, part in fields.items())
    _replace(path, f'{head}, "model": {{\n{lines}\n}}}}\n')


def _with_groups(model: Model, groups: bool) -> Model:
    """With its groups' labels and effects, or without them."""
    if (absorbed := model.spec.absorbed) is not None:
        levels = absorbed.known_levels() if groups else None
        model = replace(model, spec=replace(model.spec, absorbed=replace(absorbed, levels=levels)), details=None)
    elif model.spec.random:
        result: Any = model.details
        if groups and result.predicted is None:
            raise DataError("groups=True saves the groups' effects, and this model was saved without them. Refit it.")
        model = model if groups else replace(model, details=replace(result, predicted=None))
    elif groups:
        raise ValueError("groups=True saves absorbed or random effects, and this model has none. Leave it out.")
    return model


def _replace(path: Path, text: str) -> None:
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save the model in. Create it first.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii", newline="\n") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: Path, functions: Mapping[str, Any]) -> Model:
    content = path.read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content[:_HEAD_BYTES]:
            raise _damaged(path, f"it is not valid JSON: {error}") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not a saved glmfit model. glmfit.load reads only the files that fit.save writes.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} is in version {version} of the format, and this glmfit reads up to version {VERSION}. "
            "Upgrade glmfit to load it."
        )
    try:
        if type(version) is not int or version < 1 or document["checksum"] != checksum(document["model"]):
            raise ValueError("its version or checksum is wrong, so it was changed after it was saved")
        fields = decode(document["model"])
        return read_model(upgraded(fields) if version == 1 else fields, functions)
    except FunctionsError:
        raise
    except FormulaError as error:
        raise DamagedCode(f"{path} is damaged. {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise _damaged(path, f"it lacks or misnames {error}" if isinstance(error, KeyError) else str(error)) from error


def _damaged(path: Path, cause: str) -> DataError:
    return DataError(f"{path} is damaged: {cause}. Restore it from a copy, or refit and save again.")
