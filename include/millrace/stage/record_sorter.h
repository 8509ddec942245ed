#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "millrace/coders/byte_stream.h"
#include "millrace/stage/grouping.h"

namespace millrace::stage {

/// A payload, and the bytes that it sorts by. A block is records end to end, each as its sized key and sized payload.
struct SortRecord {
  static SortRecord take(Decoder& block) {
    const std::string_view key = block.get_sized();
    return {key, block.get_sized()};
  }

  void append_to(Encoder& block) const {
    block.put_sized(key);
    block.put_sized(payload);
  }

  std::string_view key;
  std::string_view payload;
};

/// Sorts records by their keys: in memory while they fit, and otherwise by merging sorted runs on disk. No key may be
/// the start of another. Records with equal keys come in no particular order.
class RecordSorter {
 public:
  /// `folder` is for the runs. If it is empty, the system's temporary folder serves.
  RecordSorter(std::size_t memory_bytes, std::string folder);
  RecordSorter(RecordSorter&&) noexcept;
  RecordSorter& operator=(RecordSorter&&) noexcept;
  ~RecordSorter();

  void add(const SortRecord& record);

  /// Takes the records from `first` on, and copies none.
  void add_block(std::string block, std::size_t first);

  // Each of these leaves it empty, and ready for other records.

  /// Shows each payload to `visit`, in order.
  void drain(const std::function<void(std::string_view payload)>& visit);

  /// Writes the payloads to disk, in order.
  std::shared_ptr<const EncodedPages> drain_to_pages();

 private:
  class Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace millrace::stage
