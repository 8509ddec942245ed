#pragma once

#include <arrow/memory_pool.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "connectors/parquet/arrow_files.h"

namespace millrace::formats {

/// Gives Arrow memory up to a limit, which is asked for at each allocation. It must outlive what is allocated from it,
/// and is for one thread at a time.
class LimitedPool final : public arrow::ProxyMemoryPool {
 public:
  explicit LimitedPool(std::function<std::int64_t()> limit)
      : ProxyMemoryPool(arrow_memory()), limit_(std::move(limit)) {}

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    ARROW_RETURN_NOT_OK(admit(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }

  arrow::Status Reallocate(std::int64_t old_size, std::int64_t new_size, std::int64_t alignment,
                           std::uint8_t** out) override {
    if (new_size > old_size) ARROW_RETURN_NOT_OK(admit(new_size - old_size));
    return ProxyMemoryPool::Reallocate(old_size, new_size, alignment, out);
  }

  /// Whether it has refused anything since the last call. Arrow does not always pass on the status that says so.
  bool take_refusal() { return std::exchange(has_refused_, false); }

 private:
  arrow::Status admit(std::int64_t bytes) {
    if (bytes <= limit_() - bytes_allocated()) return arrow::Status::OK();
    has_refused_ = true;
    return arrow::Status::CapacityError("it needs too much memory");
  }

  std::function<std::int64_t()> limit_;
  bool has_refused_ = false;
};

}  // namespace millrace::formats
