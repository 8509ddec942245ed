#pragma once

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/page_index.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/connector_memory.h"
#include "connectors/formats/folder_columns.h"
#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/limited_pool.h"

namespace millrace::formats {

/// Reads the columns that a row needs from a file, one row group at a time and in bounded memory.
///
/// A few bytes of Parquet can stand for gigabytes, and nothing in the file reliably says so beforehand. So Arrow's
/// memory is limited. When a batch of rows exceeds it, the group is read again in smaller batches, and only a single
/// row or page that exceeds it is refused.
class ParquetFile {
 public:
  ParquetFile(FileInfo file, const ValueType& row);

  const FileInfo& info() const { return file_; }
  bool is_remote() const { return input_->is_remote(); }
  const parquet::FileMetaData* metadata() const { return metadata_.get(); }
  const std::vector<parquet::arrow::SchemaField>& columns() const { return reader_->manifest().schema_fields; }
  const std::vector<FolderColumn>& folders() const { return folder_columns_; }

  /// The type of an outermost column, with the time zone that the file's writer noted for it.
  std::shared_ptr<arrow::DataType> zoned_type(const arrow::Field& column) const;

  // These serve a reader of pages, which calls `start_group` first, since that sets the limit on their memory.
  ArrowInput& input() { return *input_; }
  const parquet::ReaderProperties& properties() const { return properties_; }
  arrow::io::ReadRange bytes_of_chunk(int group, int column) const;
  void will_read(const std::vector<arrow::io::ReadRange>& bytes);

  /// Returns null if the group has no page index. The reader is valid until another group is started.
  parquet::RowGroupPageIndexReader* page_index(int group);

  /// An empty array of the type that `next_rows` gives. The file must have a row group.
  std::shared_ptr<arrow::Array> no_rows();

  /// `next_rows` then begins at `first_row` of the group.
  void start_group(int group, std::int64_t first_row = 0);

  /// The group's next rows as an array of structs, or null at its end. Drop it before the next call, and the file.
  std::shared_ptr<arrow::Array> next_rows();

 private:
  using SchemaField = parquet::arrow::SchemaField;

  void select_among(const std::vector<SchemaField>& columns, const ValueType& type);
  void select(const SchemaField& column, const ValueType& type);
  void select_all(const SchemaField& column);
  void select_first(const std::vector<SchemaField>& columns);

  std::int64_t page_limit() const;
  std::int64_t batch_limit() const;
  std::shared_ptr<arrow::RecordBatch> next_batch();
  std::shared_ptr<arrow::Array> complete(std::shared_ptr<arrow::RecordBatch> batch) const;

  FileInfo file_;
  const detail::BufferShare share_{detail::BufferShare::Kind::kFile};
  LimitedPool page_memory_{[this] { return page_limit(); }};
  LimitedPool batch_memory_{[this] { return batch_limit(); }};
  parquet::ReaderProperties properties_{&page_memory_};
  std::shared_ptr<ArrowInput> input_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> columns_;
  std::vector<FolderColumn> folder_columns_;
  std::map<std::string, std::string> zones_;

  // These describe the row group that is being read.
  int group_ = 0;
  std::vector<arrow::io::ReadRange> chunks_;
  std::shared_ptr<parquet::RowGroupPageIndexReader> page_index_;
  std::int64_t stored_bytes_ = 0;
  std::int64_t batch_bytes_ = 0;
  std::int64_t batch_rows_ = 0;
  std::int64_t rows_given_ = 0;

  // What `batches_` has decoded. It is less than `rows_given_` just after starting again.
  std::int64_t rows_decoded_ = 0;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

std::vector<std::string> names_of(const std::vector<parquet::arrow::SchemaField>& columns);

}  // namespace millrace::formats
