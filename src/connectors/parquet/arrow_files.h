#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "connectors/parquet/chunk_fetcher.h"
#include "millrace/fs/file_system.h"

// These classes present our files as Arrow's. They turn an exception into a status, from which `check` throws the very
// same one again.
namespace millrace::formats {

class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowInput(const FileInfo& file);

  bool is_remote() const { return file_->is_remote(); }

  /// Says which column chunks will be read next, so that a remote file can fetch up to `capacity` bytes ahead.
  void will_read(const std::vector<arrow::io::ReadRange>& chunks,
                 std::size_t capacity = ChunkFetcher::kUsualCapacity.bytes);

  arrow::Result<std::int64_t> GetSize() override { return size_; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override;
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Read(std::int64_t bytes, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override;

 private:
  std::unique_ptr<ReadableFile> file_;
  std::unique_ptr<ChunkFetcher> fetcher_;
  std::int64_t size_;
  std::int64_t position_ = 0;
};

/// Closing the stream closes the file.
std::shared_ptr<arrow::io::OutputStream> output_for_arrow(std::unique_ptr<WritableFile> file);

void check(const arrow::Status& status);

template <class T>
T check(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace millrace::formats
