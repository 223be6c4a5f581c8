//! Result tables as Parquet. A row group holds whole events, and is encoded apart from the file.

use super::file::{EVENT, EventColumns, Format, Header};
use crate::io::atomic::PendingFile;
use crate::io::tpc::values::{Column, Kind, Values};
use crate::io::workers::Job;
use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnPath, Type};
use std::io;
use std::sync::Arc;

/// An event's name is copied so often and the copies written again and again, which is quicker than one for each row.
const NAMES_AT_A_TIME: usize = 1024;

pub(super) struct ParquetFormat(SerializedFileWriter<PendingFile>);

/// One column of a row group.
type Chunk = (Bytes, ColumnCloseResult);

impl Format for ParquetFormat {
    const GROUP_CELLS: usize = 1 << 19;
    type Encoded = Vec<Chunk>;

    fn start(file: PendingFile, header: &Header) -> io::Result<Self> {
        let columns = || std::iter::once((EVENT, Kind::Text)).chain(header.iter().map(|(name, kind)| (&**name, *kind)));
        let fields = columns().map(|(name, kind)| field(name, kind).map(Arc::new)).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        // Indexes of pages would be held in memory to the end.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        for (name, _) in columns().filter(|(_, kind)| matches!(kind, Kind::Single | Kind::Double)) {
            properties = properties.set_column_dictionary_enabled(ColumnPath::from(name), false);
        }
        Ok(Self(SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?))
    }

    fn encoder(&self) -> Job<Vec<EventColumns>, io::Result<Vec<Chunk>>> {
        let (columns, properties) = (self.0.schema_descr().columns().to_vec(), self.0.properties().clone());
        Box::new(move |group| {
            let chunks = columns.iter().enumerate().map(|(index, column)| encode(&group, index, column, &properties));
            Ok(chunks.collect::<Result<_>>()?)
        })
    }

    fn write(&mut self, chunks: Vec<Chunk>) -> io::Result<()> {
        let mut group = self.0.next_row_group()?;
        chunks.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
        Ok(group.close().map(drop)?)
    }

    fn finish(self) -> io::Result<PendingFile> {
        Ok(self.0.into_inner()?)
    }
}

fn field(name: &str, kind: Kind) -> Result<Type> {
    let (physical, converted) = match kind {
        Kind::Signed => (Physical::INT64, ConvertedType::NONE),
        Kind::Unsigned => (Physical::INT64, ConvertedType::UINT_64),
        Kind::Single => (Physical::FLOAT, ConvertedType::NONE),
        Kind::Double => (Physical::DOUBLE, ConvertedType::NONE),
        Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
    };
    Type::primitive_type_builder(name, physical)
        .with_converted_type(converted)
        .with_repetition(Repetition::OPTIONAL)
        .build()
}

fn encode(
    group: &[EventColumns],
    index: usize,
    column: &ColumnDescPtr,
    properties: &WriterPropertiesPtr,
) -> Result<Chunk> {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer =
        get_column_writer(column.clone(), properties.clone(), Box::new(SerializedPageWriter::new(&mut sink)));
    for EventColumns { event, count, columns } in group {
        match (&mut writer, index) {
            (ColumnWriter::ByteArrayColumnWriter(writer), 0) => {
                let names = vec![ByteArray::from(event.as_str()); NAMES_AT_A_TIME.min(*count)];
                for done in (0..*count).step_by(NAMES_AT_A_TIME) {
                    write_values(writer, &names[..names.len().min(count - done)], &[])?;
                }
            }
            (writer, _) => write_column(writer, &columns[index - 1])?,
        }
    }
    let closed = writer.close()?;
    Ok((sink.into_inner()?.into(), closed))
}

fn write_column(writer: &mut ColumnWriter, Column { values, nulls }: &Column) -> Result<()> {
    use ColumnWriter::{ByteArrayColumnWriter, DoubleColumnWriter, FloatColumnWriter, Int64ColumnWriter};
    match (writer, values) {
        (Int64ColumnWriter(writer), Values::Signed(all)) => write_values(writer, all, nulls),
        (Int64ColumnWriter(writer), Values::Unsigned(all)) => write_values(writer, bytemuck::cast_slice(all), nulls),
        (FloatColumnWriter(writer), Values::Single(all)) => write_values(writer, all, nulls),
        (DoubleColumnWriter(writer), Values::Double(all)) => write_values(writer, all, nulls),
        (ByteArrayColumnWriter(writer), Values::Text(all)) => {
            write_values(writer, &(0..all.len()).map(|row| all[row].into()).collect::<Vec<_>>(), nulls)
        }
        _ => unreachable!("a column has the kind that the header gives it"),
    }
}

fn write_values<T: DataType>(writer: &mut ColumnWriterImpl<T>, values: &[T::T], nulls: &[bool]) -> Result<()> {
    let mut levels: Vec<i16> = nulls.iter().map(|&is_null| i16::from(!is_null)).collect();
    levels.resize(values.len(), 1);
    if !nulls.contains(&true) {
        return writer.write_batch(values, Some(&levels), None).map(drop);
    }
    let present: Vec<T::T> =
        values.iter().zip(&levels).filter(|(_, level)| **level == 1).map(|(value, _)| value.clone()).collect();
    writer.write_batch(&present, Some(&levels), None).map(drop)
}
