"""Reading Parquet files and partitioned folders, and Feather and Arrow IPC files."""

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.ipc
import pyarrow.parquet

from raytab.tables.io.limits import check_size, check_unpacked
from raytab.tables.io.opening import File


def read_parquet(file: File) -> pd.DataFrame:
    """Return the table in one Parquet file. Its size is checked from the metadata first."""
    with file.open() as content:
        parquet = pyarrow.parquet.ParquetFile(content)
        check_size(parquet.metadata.num_rows, len(parquet.schema_arrow), str(file.path))
        check_unpacked(_unpacked_bytes(parquet.metadata), file.size, str(file.path))
    return pd.read_parquet(file.path if file.content is None else file.open())


def read_partitioned(filesystem: pyarrow.fs.FileSystem, paths: list[str], base: str, role: str) -> pd.DataFrame:
    """Return Parquet files as one table, with a column for each key of the `key=value` folders below `base`."""
    layout = {"filesystem": filesystem, "format": "parquet", "partitioning": "hive", "partition_base_dir": base}
    dataset = pyarrow.dataset.dataset(paths, **layout)
    parts = list(dataset.get_fragments())
    # pyarrow goes by the first file alone, and would drop a column that only later ones have.
    schemas = [part.physical_schema for part in parts]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for key in dataset.schema:
        if key.name not in schema.names:
            schema = schema.append(key)
    check_size(sum(part.metadata.num_rows for part in parts), len(schema), role)
    packed = sum(info.size for info in filesystem.get_file_info(paths))
    check_unpacked(sum(_unpacked_bytes(part.metadata) for part in parts), packed, role)
    return pyarrow.dataset.dataset(paths, schema=schema, **layout).to_table().to_pandas()


def _unpacked_bytes(metadata: pyarrow.parquet.FileMetaData) -> int:
    return sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))


def read_arrow(file: File) -> pd.DataFrame:
    """Return the table in a Feather file, which is Arrow's IPC file format, or in an IPC stream."""
    role = str(file.path)
    with file.open() as content:
        is_stream = content.read(6) != b"ARROW1"
        content.seek(0)
        if is_stream:
            reader = batches = pyarrow.ipc.open_stream(content)
        else:
            outline = pyarrow.dataset.IpcFileFormat().make_fragment(pa.PythonFile(content, mode="r"))
            check_size(outline.count_rows(), len(outline.physical_schema), role)
            reader = pyarrow.ipc.open_file(content)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        kept = []
        rows = unpacked = 0
        for batch in batches:
            rows += len(batch)
            unpacked += batch.nbytes
            check_size(rows, batch.num_columns, role)
            check_unpacked(unpacked, file.size, role)
            kept.append(batch)
    return pa.Table.from_batches(kept, reader.schema).to_pandas()
