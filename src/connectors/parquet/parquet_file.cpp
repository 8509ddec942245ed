#include "connectors/parquet/parquet_file.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <fmt/format.h>
#include <parquet/properties.h>

#include <algorithm>

#include "connectors/parquet/column_readers.h"
#include "connectors/parquet/column_zones.h"
#include "connectors/parquet/schema_depth.h"

namespace millrace::formats {
namespace {

constexpr std::int64_t kMebibyte = std::int64_t{1} << 20U;
constexpr std::int64_t kUsualBatchRows = 4'096;

/// Some writers make pages of 100 MB, and each column holds one.
constexpr std::int64_t kMostPageBytes = 512 * kMebibyte;

/// This holds a column's buffers, or its dictionary, at the sizes that most writers choose.
constexpr std::int64_t kBytesForAColumn = 4 * kMebibyte;

}  // namespace

ParquetFile::ParquetFile(FileInfo file, const ValueType& row) : file_(std::move(file)) {
  if (file_.path == kStandardStream)
    throw std::runtime_error("Parquet is read from its end, so it cannot come through a pipe");
  properties_.enable_buffered_stream();  // Otherwise a row group's columns are held whole.
  // Each column has a buffer of this size, and the number of columns is not known yet.
  properties_.set_buffer_size(static_cast<std::int64_t>(share_.part(64, KiB(64), MiB(1))));
  properties_.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties conversion;
  conversion.set_pre_buffer(false);
  conversion.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  conversion.set_arrow_extensions_enabled(true);  // Otherwise UUIDs and JSON are not told from other bytes.
  input_ = std::make_shared<ArrowInput>(file_);
  check_schema_depth(*input_);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(input_, properties_));
  reader_ = check(builder.memory_pool(&batch_memory_)->properties(conversion)->Build());
  metadata_ = reader_->parquet_reader()->metadata();
  select_among(reader_->manifest().schema_fields, row);
  std::ranges::sort(columns_);
  if (columns_.empty()) select_first(reader_->manifest().schema_fields);
  folder_columns_ = folder_columns(file_.path, row);
  zones_ = noted_zones(metadata()->key_value_metadata().get(), reader_->manifest());
}

std::vector<std::string> names_of(const std::vector<parquet::arrow::SchemaField>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const parquet::arrow::SchemaField& column : columns) names.push_back(column.field->name());
  return names;
}

void ParquetFile::select_among(const std::vector<SchemaField>& columns, const ValueType& type) {
  const std::vector<std::string> names = names_of(columns);
  for (const Field& field : type.fields) {
    try {
      if (const int index = find_name(field, names); index >= 0)
        select(columns[static_cast<std::size_t>(index)], without_optional(field.type()));
    } catch (const BadValue& error) {
      throw error.within(field.name);
    }
  }
}

void ParquetFile::select(const SchemaField& column, const ValueType& type) {
  // Arrow gives an interval as mere bytes, so this is the last place that can tell one.
  if (column.is_leaf() && metadata()->schema()->Column(column.column_index)->logical_type()->is_interval() &&
      type.kind != Kind::kDuration && type.kind != Kind::kBytes)
    throw BadValue(
        "its type, interval, does not fit the field; make that a duration, such as std::chrono::milliseconds");
  const std::size_t before = columns_.size();
  const arrow::Type::type id = column.field->type()->id();
  if (type.kind == Kind::kStruct && id == arrow::Type::STRUCT) {
    select_among(column.children, type);
  } else if (type.kind == Kind::kList && id != arrow::Type::MAP && arrow::is_list_like(id)) {
    select(column.children.front(), without_optional(type.element()));
  } else {
    select_all(column);
  }
  // Even with no field wanted, one column must tell whether it is null.
  if (columns_.size() == before) select_first(column.children);
}

void ParquetFile::select_all(const SchemaField& column) {
  if (column.is_leaf()) columns_.push_back(column.column_index);
  for (const SchemaField& child : column.children) select_all(child);
}

void ParquetFile::select_first(const std::vector<SchemaField>& columns) {
  if (!columns.empty()) select_all(columns.front());
}

// Memory in proportion to the stored bytes is always granted, so a file is never refused for being large.
std::int64_t ParquetFile::page_limit() const {
  return kMostPageBytes + (kBytesForAColumn * std::ssize(columns_)) + (4 * stored_bytes_);
}

// A dictionary is copied out of its page, and that copy does not shrink with the batch.
std::int64_t ParquetFile::batch_limit() const {
  const auto one_row = static_cast<std::int64_t>(batch_rows_ == 1 ? kLargestParquetRow.bytes : 0);
  const std::int64_t for_a_column = std::min(kBytesForAColumn, batch_bytes_ / 16);
  return batch_bytes_ + (for_a_column * std::ssize(columns_)) + one_row + page_memory_.max_memory();
}

std::shared_ptr<arrow::Array> ParquetFile::no_rows() {
  start_group(0);
  const auto type = arrow::struct_(check(reader_->GetRecordBatchReader({0}, columns_))->schema()->fields());
  // RecordBatch::MakeEmpty fails on a list of UUIDs.
  return complete(check(arrow::RecordBatch::FromStructArray(check(arrow::MakeArrayOfNull(type, 0)))));
}

arrow::io::ReadRange ParquetFile::bytes_of_chunk(int group, int column) const {
  const std::vector<arrow::io::ReadRange> ranges = check(reader_->parquet_reader()->GetReadRanges({group}, {column}));
  return ranges.empty() ? arrow::io::ReadRange{0, 0} : ranges.front();
}

void ParquetFile::will_read(const std::vector<arrow::io::ReadRange>& bytes) {
  input_->will_read(bytes, share_.part(2, MiB(1), ChunkFetcher::kUsualCapacity));
}

parquet::RowGroupPageIndexReader* ParquetFile::page_index(int group) {
  if (!page_index_) page_index_ = reader_->parquet_reader()->GetPageIndexReader()->RowGroup(group);
  return page_index_.get();
}

void ParquetFile::start_group(int group, std::int64_t first_row) {
  batches_.reset();
  input_->will_read({});
  page_index_.reset();
  page_memory_.take_refusal();
  group_ = group;
  rows_given_ = first_row;
  stored_bytes_ = 0;
  chunks_.clear();
  for (const int column : columns_) {
    const arrow::io::ReadRange chunk = bytes_of_chunk(group, column);
    if (chunk.length > 0) chunks_.push_back(chunk);
    // Chunks that overlap must not earn more memory than the file's size does.
    stored_bytes_ = std::min(stored_bytes_ + chunk.length, file_.size);
  }
  batch_bytes_ = static_cast<std::int64_t>(share_.part(2, MiB(1), MiB(64)));
  batch_rows_ = kUsualBatchRows;
}

std::shared_ptr<arrow::Array> ParquetFile::next_rows() {
  while (true) {
    try {
      const std::shared_ptr<arrow::RecordBatch> batch = next_batch();
      return batch ? complete(batch) : nullptr;
    } catch (const std::exception&) {
      batches_.reset();
      if (page_memory_.take_refusal()) {
        throw std::runtime_error(
            fmt::format("its pages inflate to more than {} MiB, which is the limit; write it with smaller pages",
                        kMostPageBytes / kMebibyte));
      }
      if (!batch_memory_.take_refusal()) throw;
      if (batch_rows_ == 1) {
        throw std::runtime_error(fmt::format("a row inflates to more than {} MiB, which is the limit",
                                             kLargestParquetRow.bytes / kMebibyte));
      }
      batch_rows_ = std::max<std::int64_t>(batch_rows_ / 16, 1);
    }
  }
}

std::shared_ptr<arrow::RecordBatch> ParquetFile::next_batch() {
  if (!batches_) {
    will_read(chunks_);
    reader_->set_batch_size(batch_rows_);
    batches_ = check(reader_->GetRecordBatchReader({group_}, columns_));
    rows_decoded_ = 0;
  }
  while (const std::shared_ptr<arrow::RecordBatch> batch = check(batches_->Next())) {
    if (batch->num_rows() == 0) break;
    rows_decoded_ += batch->num_rows();
    const std::int64_t new_rows = rows_decoded_ - rows_given_;
    if (new_rows <= 0) continue;
    rows_given_ = rows_decoded_;
    return new_rows == batch->num_rows() ? batch : batch->Slice(batch->num_rows() - new_rows);
  }
  batches_.reset();
  input_->will_read({});
  return nullptr;
}

std::shared_ptr<arrow::DataType> ParquetFile::zoned_type(const arrow::Field& column) const {
  const auto zone = zones_.find(column.name());
  if (zone == zones_.end() || zone->second.empty() || column.type()->id() != arrow::Type::TIMESTAMP)
    return column.type();
  return arrow::timestamp(static_cast<const arrow::TimestampType&>(*column.type()).unit(), zone->second);
}

/// Adds what is known apart from the columns: their zones, and the values of the file's folders.
std::shared_ptr<arrow::Array> ParquetFile::complete(std::shared_ptr<arrow::RecordBatch> batch) const {
  for (const auto& [name, zone] : zones_) {
    const int index = batch->schema()->GetFieldIndex(name);
    if (index < 0 || batch->column(index)->type_id() != arrow::Type::TIMESTAMP) continue;
    const std::shared_ptr<arrow::DataType> zoned = zoned_type(*batch->schema()->field(index));
    batch = check(batch->SetColumn(index, arrow::field(name, zoned), check(batch->column(index)->View(zoned))));
  }
  for (const auto& [field, value] : folder_columns_) {
    if (find_name(*field, batch->schema()->field_names()) >= 0) continue;
    const arrow::StringScalar text = value ? arrow::StringScalar(*value) : arrow::StringScalar();
    batch = check(batch->AddColumn(0, field->name, check(arrow::MakeArrayFromScalar(text, batch->num_rows()))));
  }
  return check(batch->ToStructArray());
}

}  // namespace millrace::formats
