#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "millrace/coders/encode.h"
#include "millrace/stage/key_table.h"
#include "millrace/stage/keyed.h"
#include "state/key_bytes.h"

namespace millrace::state {

/// The wakes that a lane has queued for a key, and the watermark hold that it has counted; `kNoTime` stands for none.
/// It is stored before the key's entry.
struct RegisteredTimes {
  Timestamp event_wake = kNoTime;
  Timestamp processing_wake = kNoTime;
  Timestamp hold = kNoTime;

  void encode(Encoder& out) const {
    for (const Timestamp time : {event_wake, processing_wake, hold})
      millrace::encode(time == kNoTime ? std::nullopt : std::optional(time), out);
  }

  static RegisteredTimes decode(Decoder& in) {
    const auto next = [&in] { return millrace::decode<std::optional<Timestamp>>(in).value_or(kNoTime); };
    return {next(), next(), next()};
  }
};

/// Names the time between two freezes of a key group. At most three are in use at once, so the numbers can wrap.
using Epoch = std::uint8_t;

/// A slot that has no change to write has this in place of an epoch.
inline constexpr Epoch kUnchanged = 0;

/// What a key group keeps in memory for one key.
struct EntrySlot {
  std::unique_ptr<stage::KeyEntry> entry{};  ///< It is null once the entry is empty.
  RegisteredTimes registered{};
  std::size_t bytes = 0;
  std::size_t unmeasured_bytes = 0;
  std::uint32_t hash = 0;
  Epoch changed_in = kUnchanged;
  bool is_stored = false;  ///< A run has a value for the key, or one that is being written will.
  bool is_open = false;
};

inline void prefetch_entry(const stage::KeyEntry* entry) {
  if (entry == nullptr) return;
  // The largest kind of entry is nearly three cache lines long, and so usually lies in four.
  for (const int offset : {0, 64, 128, 183}) __builtin_prefetch(reinterpret_cast<const char*>(entry) + offset);
}

using EntryTable = stage::KeyTable<KeyBytes, EntrySlot>;

}  // namespace millrace::state
