"""A table that grows by the rows of others. The first of those that has rows settles its columns."""

import csv
import io
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

# No row may be longer.
BLOCK_BYTES = 16 << 20

Offsets = Mapping[str, Mapping[str, int]]
"""What to add to a column's numbers in each event. A number that is negative or absent stays so."""


class CsvTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: list[str] | None = None

    @staticmethod
    def rows_by_event(path: Path) -> Counter[str]:
        with _open(path) as file:
            return Counter(row["event"] for row in csv.DictReader(file))

    def append(self, source: Path, offsets: Offsets) -> None:
        with _open(source) as file:
            rows = csv.reader(file)
            columns, has_rows = next(rows), next(rows, None) is not None
        if self._columns is None and not (has_rows and offsets):
            shutil.copyfile(source, self._path)
            self._columns = columns if has_rows else None
        elif has_rows:
            self._columns = self._columns or columns
            self._copy_rows(source, columns, offsets, _order(columns, self._columns))

    def _copy_rows(self, source: Path, columns: Sequence[str], offsets: Offsets, order: Sequence[int]) -> None:
        with source.open("rb") as part, self._path.open("ab") as merged:
            if not offsets and order == sorted(order):
                next(csv.reader(line.decode() for line in part))
                shutil.copyfileobj(part, merged)
                return
            types = {name: pa.int64() if name in offsets else pa.string() for name in columns}
            blocks = arrow_csv.open_csv(
                part,
                arrow_csv.ReadOptions(block_size=BLOCK_BYTES),
                arrow_csv.ParseOptions(newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=types),
            )
            for block in blocks:
                merged.write(_as_csv(_renumbered(pa.table(block), offsets).select(order)))

    def close(self) -> None:
        """The file is whole after each part."""


class ParquetTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: pq.ParquetWriter | None = None

    @staticmethod
    def rows_by_event(path: Path) -> Counter[str]:
        with pq.ParquetFile(path) as file:
            return Counter(file.read(["event"])["event"].to_pylist())

    def append(self, source: Path, offsets: Offsets) -> None:
        with pq.ParquetFile(source) as part:
            if part.metadata.num_rows == 0:
                if self._writer is None:
                    shutil.copyfile(source, self._path)
                return
            self._writer = self._writer or pq.ParquetWriter(self._path, part.schema_arrow)
            schema = self._writer.schema
            order = _order(part.schema_arrow.names, schema.names)
            for own, expected in zip((part.schema_arrow.field(column) for column in order), schema, strict=True):
                if own.type != expected.type:
                    raise ValueError(f"its column {own.name} holds {own.type}, not {expected.type} as before")
            for group in range(part.num_row_groups):
                rows = _renumbered(part.read_row_group(group), offsets)
                self._writer.write_table(rows.select(order).rename_columns(schema.names))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _renumbered(rows: pa.Table, offsets: Offsets) -> pa.Table:
    for column, name in enumerate(rows.column_names):
        if name in offsets:
            events = rows["event"].combine_chunks().dictionary_encode()
            added = np.array([offsets[name].get(event, 0) for event in events.dictionary.to_pylist()])
            numbers, is_absent = rows[name].fill_null(-1).to_numpy(), rows[name].is_null().to_numpy()
            numbers = np.where(numbers < 0, numbers, numbers + added[events.indices.to_numpy()])
            rows = rows.set_column(column, name, pa.array(numbers, mask=is_absent))
    return rows


def _as_csv(rows: pa.Table) -> bytes:
    """Quotes only the cells that need it, as the command does. Arrow, which is far faster, quotes all or none."""
    try:
        plain = io.BytesIO()
        arrow_csv.write_csv(rows, plain, arrow_csv.WriteOptions(include_header=False, quoting_style="none"))
        return plain.getvalue()
    except pa.ArrowInvalid:
        quoted = io.StringIO()
        csv.writer(quoted, lineterminator="\n").writerows(zip(*rows.to_pydict().values(), strict=True))
        return quoted.getvalue().encode()


def _order(columns: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Where each expected column is."""
    found, wanted = ([name.lower() for name in names] for names in (columns, expected))
    if sorted(found) != sorted(wanted):
        raise ValueError(f"its columns are ({', '.join(columns)}), not ({', '.join(expected)}) as before")
    return list(range(len(found))) if found == wanted else [found.index(name) for name in wanted]


def _open(path: Path) -> TextIO:
    return open(path, newline="", encoding="utf-8")
