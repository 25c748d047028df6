"""Prints the numbers in a saved file as doubles, then two digests of what else is in it.

The first is of the exact integers, which doubles may round, and the second of names, shapes and
text. It runs in the repro's interpreter, which has the libraries that wrote the file.
"""

from __future__ import annotations

import array
import hashlib
import importlib
import io
import json
import os
import pickle
import re
import sys
import zipfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HDF5, _NPY = b"\x89HDF", b"\x93NUMPY"
_BESIDE_A_CHECKPOINT = re.compile(r"\.data-\d+-of-\d+$|\.pb$|^checkpoint$")
_DEEPEST = 60
_numbers = os.fdopen(os.dup(1), "wb")
_layout, _integers = hashlib.sha256(), hashlib.sha256()
_seen: dict[int, Any] = {}
_library: Any = importlib.import_module


def add(value: Any, depth: int = 0) -> None:
    if isinstance(value, (float, int)):
        _integers.update(repr(value).encode())
        _numbers.write(array.array("d", [value if abs(value) < 1e308 else float(str(value))]))
    elif value is None or isinstance(value, (str, bytes, type)) or depth > _DEEPEST:
        _layout.update(value if isinstance(value, bytes) else ascii(value).encode())
    elif id(value) not in _seen:
        _seen[id(value)] = value
        for part in _parts(value):
            add(part, depth + 1)
        del _seen[id(value)]


def _parts(value: Any) -> Any:
    if hasattr(value, "detach"):
        return [value.detach().cpu().double().numpy()]
    if hasattr(value, "columns") and hasattr(value, "index"):
        return [value.index, *(part for pair in value.items() for part in pair)]
    if hasattr(value, "items"):
        return [part for pair in sorted(value.items(), key=lambda p: str(p[0])) for part in pair]
    if hasattr(value, "__array__") and not isinstance(value, type):
        return _parts_of_array(_library("numpy").asarray(value))
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, (list, tuple)):
        return [str(len(value)), *value]
    if hasattr(value, "__qualname__"):
        return [value.__qualname__]
    return [type(value).__name__, value.__reduce_ex__(2)[1:3]]


def _parts_of_array(values: Any) -> list[Any]:
    kind = values.dtype.kind
    if values.dtype.names:
        return [values[name] for name in values.dtype.names]
    if kind == "c":
        return [values.real, values.imag]
    if kind in "OUSMm":
        return list(values.ravel().tolist())
    if kind in "iu":
        _integers.update(values.tobytes())
    # Adding zero turns -0.0 into 0.0, and `where` gives every NaN the same bits.
    doubles = values.astype("d") + 0.0
    _numbers.write(_library("numpy").where(doubles == doubles, doubles, float("nan")).tobytes())
    return [str(values.shape)]


def load(content: bytes, name: str) -> Any:
    file = io.BytesIO(content)
    if content.startswith(_NPY):
        return _library("numpy").load(file, allow_pickle=True)
    if content.startswith(_HDF5):
        return _library("h5py").File(file, "r")
    if content.startswith(b"PK\3\4"):
        return _load_archive(file)
    if content.startswith(b"\x1f\x8b"):  # its header holds the time
        return load(_library("gzip").decompress(content), name[:-3])
    if content.startswith(b"PAR1"):
        return _library("pyarrow.parquet").read_table(file).to_pydict()
    if name.endswith(".safetensors"):
        return _library("safetensors.numpy").load(content)
    if name.endswith(".joblib") or b"joblib.numpy_pickle" in content:
        return _library("joblib").load(file)
    if content[:2] in (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"):
        return pickle.loads(content)
    return json.loads(content) if name.endswith(".json") else content


def _load_archive(file: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(file)
    names = archive.namelist()
    if any(name.endswith("/data.pkl") for name in names):
        file.seek(0)
        return _library("torch").load(file, map_location="cpu", weights_only=False)
    # Keras's settings hold the time, and the addresses of objects.
    weights = [name for name in names if name.startswith("model.weights.")]
    return {name: load(archive.read(name), name) for name in weights or names}


def load_path(path: str) -> Any:
    if os.path.isdir(path):
        names = os.listdir(path)
        if any(name.endswith(".index") or name == "saved_model.pb" for name in names):
            names = [name for name in names if not _BESIDE_A_CHECKPOINT.search(name)]
        return {name: load_path(os.path.join(path, name)) for name in names}
    if path.endswith(".index"):
        saved = _library("tensorflow").train.load_checkpoint(path[: -len(".index")])
        names = [name for name in saved.get_variable_to_shape_map() if "OBJECT_GRAPH" not in name]
        return {name: saved.get_tensor(name) for name in names}
    with open(path, "rb") as file:
        return load(file.read(), path)


if __name__ == "__main__":
    os.dup2(2, 1)  # keeps what libraries print out of the numbers
    sys.dont_write_bytecode = True
    sys.path[0] = os.environ["RECRASH_CWD"]  # a pickle may name the project's classes
    add(load_path(sys.argv[1]))
    _numbers.write((_integers.hexdigest()[:16] + _layout.hexdigest()[:16]).encode())
    _numbers.close()
