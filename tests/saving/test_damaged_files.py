"""Every field of a file is broken in turn, under a valid checksum. It must be refused, or else work."""

import copy
import json
import warnings

import pytest

import glmfit
from glmfit.saving.file import checksum
from tests.data.saved import make
from tests.support import dataset

GONE = object()


def places(part, path=()):
    """The way to every field, and to the first item of every list."""
    keys = part if isinstance(part, dict) else range(min(len(part), 1)) if isinstance(part, list) else ()
    for key in keys:
        yield (*path, key), part[key]
        yield from places(part[key], (*path, key))


def damages(value):
    yield from (GONE, None, "text", [], {})
    if isinstance(value, list):
        yield value + value[-1:]
    elif isinstance(value, int | float):
        yield from (-1, 99)


def damaged(model, path, value):
    model = part = copy.deepcopy(model)
    for key in path[:-1]:
        part = part[key]
    if value is GONE:
        del part[path[-1]]
    else:
        part[path[-1]] = value
    return model


def use(model, data):
    str(model)
    if model._model.wording.ratio:
        str(model.ratios())
    model.predict(data)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["logit", "multinomial", "elastic_net"])
def test_a_broken_structure_is_refused_on_loading(name, version, tmp_path):
    source = make.FOLDER / f"v1_{name}.json"
    if version == 2:
        make.fitted(name).save(source := tmp_path / "sound.json")
    document = json.loads(source.read_text())
    file, data, failures = tmp_path / "model.json", dataset(make.MODELS[name][0])[:5], []
    for path, value in places(document["model"]):
        for damage in damages(value):
            model = damaged(document["model"], path, damage)
            file.write_text(json.dumps(document | {"model": model, "checksum": checksum(model)}))
            try:
                loaded = glmfit.load(file)
            except glmfit.DataError:
                continue
            try:
                with warnings.catch_warnings(action="ignore"):
                    use(loaded, data)
            except glmfit.DataError:
                # The file is still sound with a level renamed, or without a result that needed the rows.
                assert "levels" in path or (path[0] == "computed" and damage in (GONE, [], {})), (path, damage)
            except Exception as error:
                failures.append((path, damage, error))
    assert not failures
