#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "connectors/kinesis/page.h"
#include "connectors/kinesis/shard_map.h"
#include "millrace/base/retry.h"

namespace millrace::kinesis {

/// The outcome of one fetch from a shard, and when to make the next.
struct Fetched {
  /// What the next fetch waits for, besides the pause.
  enum class Awaits : std::uint8_t {
    kNothing,
    kNews,    ///< The client will say when Kinesis has sent more.
    kReader,  ///< The shard's reader must first ask for a page, which shows that it is still in this process.
  };

  std::optional<Page> page{};
  SteadyClock::duration pause{};
  Awaits awaits = Awaits::kNothing;
};

/// Gets one shard's records from Kinesis, a page at a time, by polling or by enhanced fan-out. One thread at a time.
class ShardClient {
 public:
  virtual ~ShardClient() = default;

  /// Prepares the next fetch, and returns the room to keep for its page. The arguments are those of `Pace::plan`.
  virtual std::size_t plan(std::size_t share_of_buffer, std::size_t usual_record_bytes) = 0;

  /// Uses the memory of `spare`. Throws `FatalError` if it cannot go on, or not without loss.
  virtual Fetched fetch(const ShardMap& shard_map, Page spare, const Until& until) = 0;

  /// The size of this shard's records, or 0 if the client has no use for that.
  virtual std::size_t record_bytes() const { return 0; }
};

}  // namespace millrace::kinesis
