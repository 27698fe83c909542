"""The largest input that is read. docs/cohorts.md states the same numbers."""

from fedsurv_common.errors import FedsurvError

LARGE_MATRIX = 200_000_000  # Past this many values, memory matters more than their precision.
MAX_AXIS = 2_000_000
MAX_VALUES = 4_000_000_000
MAX_LINE_CHARACTERS = 64_000_000
MAX_TABLE_CELLS = 100_000_000
MAX_LOADED_BYTES = 4_000_000_000  # For formats whose library holds the whole file in memory.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 16_000_000


def check_shape(source: str, rows: int, columns: int, max_values: int = MAX_VALUES) -> None:
    if max(rows, columns) > MAX_AXIS or rows * columns > max_values:
        raise FedsurvError(
            f"{source} is too large: it has at least {rows:,} rows and {columns:,} columns, and the limits "
            f"are {MAX_AXIS:,} of each and {max_values:,} cells. Keep only what the study needs."
        )


def check_expansion(source: str, packed: int, expanded: int) -> None:
    if expanded > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed:
        raise FedsurvError(
            f"{source} expands to over {MAX_EXPANSION} times its size, which is the limit for a compressed "
            "file. If you trust it, unpack it first."
        )


def check_loaded_size(source: str, size: int) -> None:
    if size > MAX_LOADED_BYTES:
        raise FedsurvError(
            f"{source} holds over {MAX_LOADED_BYTES // 10**9} GB, which is the limit for its format. "
            "Save it as Parquet."
        )
