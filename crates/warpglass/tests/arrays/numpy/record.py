"""Writes answers.jsonl beside itself: what NumPy prints, computes and saves for awkward arrays."""

import io
import json
import pathlib
import warnings

import numpy as np

nan, inf = np.nan, np.inf
rng = np.random.default_rng(1)

PRINTED = [
    *(np.array(x) for x in [1.0, -0.0, 1e-7, 1.5e300, 1e16, nan, 7, True, np.float32(0.1)]),
    *(np.zeros(shape, "f4") for shape in [0, (0, 3), (2, 0, 2)]),
    np.array([True, False]),
    np.array([True, True]),
    np.array([nan, inf, -inf]),
    np.array([nan, -1.5, 100.25, -inf, -0.0]),
    np.array([1e-5, 1.2345678, nan], "f4"),
    np.array([1e100, -2.5e-3, 0]),
    np.array([1 / 3, 2 / 3, 99999999.0]),
    np.array([0.1, 0.0001, 0.05], "f4"),
    np.array([0.1, 999, 2.5], "f2"),
    np.array([0.1, 99, 2.5], "f2"),
    np.array([1e6, 2e6], "f4"),
    np.array([-(2**63), 2**63 - 1]),
    np.array([2**64 - 1, 0], "u8"),
    np.linspace(0, 7.75, 32),
    np.arange(-20, 16, dtype="i1"),
    np.arange(24, dtype="u2").reshape(2, 1, 3, 4),
    np.arange(1001, dtype="i2"),
    np.arange(1050, dtype="u1").reshape(7, 3, 50),
    *(rng.normal(size=(2, 9)).astype(t) * 10.0**e for t in ["f2", "f4", "f8"] for e in [-3, 0, 2]),
]

COMPUTED = [
    np.array([[1, nan, -3, nan], [-0.0, 0.0, -inf, 2.5], [inf, 2.5, 2.5, -7]]),
    np.zeros((0, 3)),
    np.zeros((3, 0)),
    np.array(2.5),
]

OPERATIONS = {
    "sum": lambda x: x.sum(),
    "max": lambda x: x.max(),
    "mean": lambda x: x.mean(),
    "argmin": lambda x: x.argmin(),
    "sum 0": lambda x: x.sum(0) if x.ndim else x[0],
    "product -1": lambda x: x.prod(-1) if x.ndim else x[0],
    "mean 0": lambda x: x.mean(0),
    "min 1": lambda x: x.min(1),
    "argmax 1": lambda x: x.argmax(1),
    "std 0": lambda x: x.std(0, ddof=1),
    "any 0": lambda x: (x > 2).any(0) if x.ndim else x[0],
    "all": lambda x: (x > -9).all(),
    "cumsum 1": lambda x: x.cumsum(1),
    "sort 1": lambda x: np.sort(x, 1),
    "argsort 1": lambda x: np.argsort(x, 1, kind="stable"),
    "maximum": lambda x: np.maximum(x, 1.0),
    "sign": np.sign,
    "floor_div": lambda x: x // -2.0,
    "modulo": lambda x: x % -2.0,
    "bool": lambda x: x.astype(bool),
    "mask": lambda x: x[x > 0],
    "gram": lambda x: x @ x.T,
}


def saved(x, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, x, version)
    return file.getvalue().hex()


def answer(operation, x):
    try:
        result = np.asarray(operation(x), "f8")
    except (ValueError, IndexError):
        return None
    return [result.shape, [repr(value) for value in result.ravel().tolist()]]


def records():
    for x in PRINTED:
        yield {"npy": saved(x), "str": str(x), "repr": repr(x)}
    base = np.arange(-3, 9).reshape(2, 3, 2)
    for dtype, order, version in [(">f8", "C", 1), (">i2", "F", 2), ("<f4", "F", 3)]:
        x = base.astype(dtype, order=order)
        yield {"npy": saved(x, (version, 0)), "str": str(x)}
    for x in COMPUTED:
        answers = {name: answer(operation, x) for name, operation in OPERATIONS.items()}
        yield {"npy": saved(x), "answers": answers}


warnings.simplefilter("ignore")
lines = [json.dumps(record) + "\n" for record in records()]
pathlib.Path(__file__).with_name("answers.jsonl").write_text("".join(lines))
