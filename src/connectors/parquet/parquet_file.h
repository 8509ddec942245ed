#pragma once

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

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
  std::shared_ptr<parquet::FileMetaData> metadata() const { return reader_->parquet_reader()->metadata(); }

  /// An empty array of the type that `next_rows` gives. The file must have a row group.
  std::shared_ptr<arrow::Array> no_rows();

  void start_group(int group);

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
  std::shared_ptr<ArrowInput> input_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<int> columns_;
  std::vector<FolderColumn> folder_columns_;
  std::map<std::string, std::string> zones_;

  // These describe the row group that is being read.
  int group_ = 0;
  std::vector<arrow::io::ReadRange> chunks_;
  std::int64_t stored_bytes_ = 0;
  std::int64_t batch_bytes_ = 0;
  std::int64_t batch_rows_ = 0;
  std::int64_t rows_given_ = 0;

  // What `batches_` has decoded. It is less than `rows_given_` just after starting again.
  std::int64_t rows_decoded_ = 0;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace millrace::formats
