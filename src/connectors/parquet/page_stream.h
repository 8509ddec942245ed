#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "connectors/parquet/arrow_files.h"

namespace millrace::formats {

/// Gives Arrow's page reader some ranges of a file as if they were one, which is how pages are left out of a column
/// chunk. Each byte is read once, and is lent rather than copied: it stays valid until the next call.
class PageStream final : public arrow::io::InputStream {
 public:
  /// It reads at least `least_read` bytes at a time. The file and the pool must outlive it.
  PageStream(ArrowInput& file, std::vector<arrow::io::ReadRange> ranges, std::int64_t least_read,
             arrow::MemoryPool* pool);

  /// Arrow skips a page by reading it and dropping the result. After this call, that read gives and costs nothing.
  void pass_over_next_read() { passes_over_ = true; }

  arrow::Result<std::string_view> Peek(std::int64_t bytes) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override;
  arrow::Result<std::int64_t> Read(std::int64_t bytes, void* out) override;
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  /// Makes `held_` have `bytes`, unless the ranges end first.
  arrow::Status hold(std::int64_t bytes);

  /// Takes up to `bytes` off the front of the first range that has any.
  arrow::io::ReadRange take_range(std::int64_t bytes);

  ArrowInput& file_;
  std::vector<arrow::io::ReadRange> ranges_;  // What is still to be read, with the next range last.
  std::int64_t unread_ = 0;                   // The sum of their lengths.
  std::int64_t least_read_;
  std::unique_ptr<arrow::ResizableBuffer> buffer_;
  std::string_view held_;  // The part of the buffer that has not been given out.
  std::int64_t position_ = 0;
  bool passes_over_ = false;
};

}  // namespace millrace::formats
