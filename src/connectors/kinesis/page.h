#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kinesis/position.h"
#include "millrace/kinesis/record.h"

namespace millrace::kinesis {

/// The records of one reply, as places in its text.
struct Page {
  struct Span {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  struct Entry {
    Span data{};
    Span partition_key{};
    Span sequence_number{};
    std::uint32_t sub_sequence_number = 0;
    bool is_decoded = false;  ///< Otherwise the data is still base64.
    Timestamp arrival_time{};
  };

  std::string_view text(Span span) const { return {bytes.data() + span.offset, span.size}; }
  Span span_of(std::string_view part) const {
    return {static_cast<std::uint32_t>(part.data() - bytes.data()), static_cast<std::uint32_t>(part.size())};
  }
  Position position_after(const Entry& entry) const {
    return Position::after(text(entry.sequence_number), entry.sub_sequence_number);
  }
  /// Throws `FatalError` if the data is garbled.
  void fill(Record& record, const Entry& entry, const std::string& shard) const;

  std::size_t size() const { return bytes.size() + entries.size() * sizeof(Entry); }

  std::string bytes{};
  std::vector<Entry> entries{};
  std::size_t next = 0;  ///< The first entry that has not been emitted.

  // Once all have been.
  Position end{};
  Timestamp read_through = kMinTimestamp;

  Duration behind{};
  std::int64_t dropped_aggregates = 0;
};

/// Replaces `data`. Throws `FatalError`.
void decode_base64(std::string_view text, std::string& data);

}  // namespace millrace::kinesis
