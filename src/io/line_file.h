#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "millrace/io/file_sink.h"

namespace millrace::detail {

/// Writes each record as a line, with a line feed after it.
class LineFile final : public RecordFile {
 public:
  LineFile(std::unique_ptr<WritableFile> file, const std::optional<std::string>& header) : file_(std::move(file)) {
    if (header) add(*header);
  }

  bool has_room_for(std::size_t record_bytes, std::uint64_t limit) override { return size_ + record_bytes < limit; }

  void add(std::string_view record) override {
    constexpr std::size_t kBlockBytes = std::size_t{128} << 10U;
    size_ += record.size() + 1;
    if (record.size() >= kBlockBytes / 2) {
      // A shard's lines come many at a time, and are not worth copying.
      flush();
      file_->append(record);
      record = {};
    }
    block_.append(record).push_back('\n');
    if (block_.size() >= kBlockBytes) flush();
  }

  void close() override {
    file_->append(block_);
    file_->close();
  }

 private:
  void flush() {
    if (!block_.empty()) file_->append(block_);
    block_.clear();
  }

  std::unique_ptr<WritableFile> file_;
  std::string block_;
  std::uint64_t size_ = 0;
};

}  // namespace millrace::detail
