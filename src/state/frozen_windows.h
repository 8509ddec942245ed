#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "millrace/stage/grouping.h"
#include "state/encoded_pairs.h"
#include "state/key_order.h"
#include "state/row_log.h"
#include "state/sorted_run.h"

namespace millrace::state {

/// What a grouping has in memory for one key group. Each window in `encoded` comes before each in `tables`.
struct ResidentWindows {
  using Encoded = std::map<Window, EncodedPairs>;
  using Tables = std::map<Window, std::unique_ptr<stage::GroupTable>>;

  /// The size of a map node and of a table's own fields.
  static constexpr std::size_t kBytesPerWindow = 256;

  static std::size_t bytes_of(const EncodedPairs& pairs) { return kBytesPerWindow + pairs.bytes(); }
  static std::size_t bytes_of(const stage::GroupTable& table) { return kBytesPerWindow + table.bytes(); }

  bool empty() const { return encoded.empty() && tables.empty(); }

  /// Returns `kNoTime` if there is no window.
  Timestamp earliest_end() const {
    if (!encoded.empty()) return encoded.begin()->first.end;
    return tables.empty() ? kNoTime : tables.begin()->first.end;
  }

  /// Moves out the windows that `watermark` has passed. If the global window is one, the log must be empty.
  ResidentWindows extract_passed(Timestamp watermark);

  /// Moves the log's oldest rows into the table of the global window.
  void add_chunk_to_table(const stage::KeyCodec& keys);

  Encoded encoded{};
  Tables tables{};

  /// Rows of the global window that have yet to go into its table. Unless this is empty, there is such a table.
  RowLog log{};

  std::size_t bytes = 0;  ///< The sum of `bytes_of` over both maps, and the log's bytes.
};

/// Windows that take no more pairs. They are written as one run, a slice at a time, and each is freed once it is
/// written.
class FrozenWindows {
 public:
  FrozenWindows(ResidentWindows windows, const stage::KeyCodec& keys, std::size_t page_bytes)
      : windows_(std::move(windows)), keys_(keys), earliest_end_(windows_.earliest_end()), page_bytes_(page_bytes) {}

  /// Returns whether the run is whole, and `finish` may be called.
  bool write(Slice& slice, SpillWriter& file);
  Extent finish() { return run_.finish(); }

  /// This includes the windows that have been written.
  Timestamp earliest_end() const { return earliest_end_; }
  std::size_t bytes() const { return windows_.bytes; }

 private:
  /// Each window goes through these in turn.
  enum class Phase : std::uint8_t { kListing, kWriting, kFreeing };

  void work_on_encoded(Slice& slice);
  void work_on_table(Slice& slice);
  void free_table(stage::GroupTable& table, Slice& slice);
  void start_writing();
  void write_pairs(const Window& window, const std::vector<EncodedPairs::Pair>& pairs, Slice& slice);
  void write_entries(const Window& window, const stage::GroupTable& table, Slice& slice);

  ResidentWindows windows_;
  const stage::KeyCodec& keys_;
  Timestamp earliest_end_;
  std::size_t page_bytes_;
  RunWriter run_;

  // These say how far the first window has come.
  Phase phase_ = Phase::kListing;
  std::size_t listed_ = 0;
  std::vector<KeyOrder::Item> items_;
  KeyOrder order_;
  std::size_t values_written_ = 0;  // This counts those of the next key in `order_`.
  std::size_t values_to_free_ = 0;
  std::size_t table_bytes_ = 0;  // This is what a table took before freeing began.

  Encoder key_;
  Encoder values_;
};

}  // namespace millrace::state
