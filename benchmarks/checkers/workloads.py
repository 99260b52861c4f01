"""The three problems: their data, their launch shapes and their right answers.

Every value is a small whole number, so each order of summation gives the same bits. The data
repeats with prime periods, so the answers need no numerical library.
"""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass

PERIOD = 251


@dataclass(frozen=True)
class Problem:
    """The kernel takes a pointer to each of `buffers`, then `n`, and writes the last buffer."""

    kernel: str
    n: int
    grid: tuple[int, int]
    block: tuple[int, int]
    buffers: list[bytes]
    answer: bytes
    work: int


def floats(values: Iterable[int]) -> bytes:
    return array("f", values).tobytes()


def repeated(pattern: bytes, count: int) -> bytes:
    """The first `count` floats of `pattern` said over and over."""
    return (pattern * (4 * count // len(pattern) + 1))[: 4 * count]


def saxpy(n: int) -> Problem:
    x = range(PERIOD)
    y = [value * value % PERIOD for value in x]
    buffers = [repeated(floats(x), n), repeated(floats(y), n)]
    answer = repeated(floats(3 * p + q for p, q in zip(x, y, strict=True)), n)
    return Problem("saxpy", n, (-(-n // 256), 1), (256, 1), buffers, answer, work=n)


def matmul(n: int) -> Problem:
    rows = [[(row + 3 * k) % 7 + k % 2 for k in range(n)] for row in range(7)]
    columns = [[(column * k + k) % 11 - 4 for k in range(n)] for column in range(11)]

    def dot(row: list[int], column: list[int]) -> int:
        return sum(p * q for p, q in zip(row, column, strict=True))

    a = repeated(b"".join(map(floats, rows)), n * n)
    b = b"".join(repeated(floats(column[k] for column in columns), n) for k in range(n))
    c = b"".join(repeated(floats(dot(row, column) for column in columns), n) for row in rows)
    buffers = [a, b, bytes(4 * n * n)]
    return Problem("matmul", n, (n // 16, n // 16), (16, 16), buffers, repeated(c, n * n), n**3)


def reduction(n: int) -> Problem:
    blocks = n // 256
    sums = (sum((256 * block + t) % PERIOD for t in range(256)) for block in range(PERIOD))
    buffers = [repeated(floats(range(PERIOD)), n), bytes(4 * blocks)]
    answer = repeated(floats(sums), blocks)
    return Problem("reduction", n, (blocks, 1), (256, 1), buffers, answer, work=n)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "saxpy": saxpy,
    "matmul": matmul,
    "reduction": reduction,
}
UNITS = {"saxpy": "threads/s", "matmul": "multiply-adds/s", "reduction": "threads/s"}
