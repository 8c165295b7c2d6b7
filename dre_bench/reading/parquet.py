"""Read a Parquet file, or a folder of them."""

from itertools import accumulate
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.dataset import dataset

from dre_bench.protocol import InputError
from dre_bench.reading import limits

_ROWS_AT_ONCE = 256


def read_parquet(path: Path) -> pd.DataFrame:
    files = dataset(path, format="parquet", partitioning="hive")
    if not files.files:
        raise InputError(f"{path} is a folder with no Parquet files in it.")
    schemas = [files.schema, *(part.physical_schema for part in files.get_fragments())]
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files in {path} do not make one table: {error}") from None
    files = dataset(path, schema, format="parquet", partitioning="hive")
    limits.require_cells(path, rows=files.count_rows(), columns=len(files.schema))
    # Parquet stores a repeated text or list only once, so measure the unpacked size in small batches.
    unbounded = [field.name for field in files.schema if not pa.types.is_primitive(field.type)]
    if unbounded:
        batches = files.to_batches(columns=unbounded, batch_size=_ROWS_AT_ONCE, batch_readahead=0, use_threads=False)
        for size in accumulate(batch.nbytes for batch in batches):
            limits.require_bytes(f"{path}, unpacked,", size)
    # Arrow's default pool would hold on to freed memory, as much as the table takes.
    frame: pd.DataFrame = files.to_table().to_pandas(pa.system_memory_pool(), self_destruct=True)
    pa.default_memory_pool().release_unused()
    # The index becomes a column, unless it is unnamed integers, which are only old row positions.
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        levels = [name or "" for name in frame.index.names]
        if not set(levels) <= set(frame.columns):
            frame = frame.reset_index(names=levels)
    return frame.reset_index(drop=True).rename(columns=str)
