"""Reading Parquet files and partitioned folders, and Feather and Arrow IPC files."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.fs
import pyarrow.ipc
import pyarrow.parquet

from raytab.tables.io.limits import check_repeated_text, check_size, check_unpacked
from raytab.tables.io.opening import File

_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def read_parquet(file: File) -> pd.DataFrame:
    """Return the table in one Parquet file. Its size is checked from the metadata first."""
    with file.open() as content:
        parquet = pyarrow.parquet.ParquetFile(content)
        check_size(parquet.metadata.num_rows, len(parquet.schema_arrow), str(file.path))
        check_unpacked(_unpacked_bytes(parquet.metadata), file.size, str(file.path))
        _check_dictionaries(_dictionary_batches(content, parquet.metadata), str(file.path))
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
    _check_dictionaries((batch for part in parts for batch in _dictionary_batches(part.open(), part.metadata)), role)
    return pyarrow.dataset.dataset(paths, schema=schema, **layout).to_table().to_pandas()


def _unpacked_bytes(metadata: pyarrow.parquet.FileMetaData) -> int:
    return sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))


def _dictionary_batches(content: object, metadata: pyarrow.parquet.FileMetaData) -> Iterator[pa.RecordBatch]:
    """Yield the text columns that the file stores as a dictionary and codes, in that form."""
    for group in range(metadata.num_row_groups):
        chunks = map(metadata.row_group(group).column, range(metadata.num_columns))
        names = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and not any(
                encoding.startswith("DELTA") for encoding in chunk.encodings
            )  # pyarrow cannot keep these as codes
        ]
        parquet = pyarrow.parquet.ParquetFile(content, metadata=metadata, read_dictionary=names)
        yield from parquet.read_row_group(group, names).to_batches()


def _check_dictionaries(batches: Iterable[pa.RecordBatch], role: str) -> None:
    """Refuse too much text. A dictionary stores a long value once, however many rows repeat it."""
    size = 0
    for batch in batches:
        for column in batch.columns:
            if pa.types.is_dictionary(column.type) and column.type.value_type in _TEXT:
                size += pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()
        check_repeated_text(size, role)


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
    _check_dictionaries(kept, role)
    return pa.Table.from_batches(kept, reader.schema).to_pandas()
