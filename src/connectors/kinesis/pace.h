#pragma once

#include <cstddef>

#include "connectors/kinesis/records_parser.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

inline constexpr ByteSize kUsualMemoryBuffer = MiB(16);

/// With enhanced fan-out, Kinesis sends an empty event about this often while a shard is quiet.
inline constexpr Duration kQuietEventInterval{5'000};

/// `Source` sets the option from the job's memory limit, if the user has not.
inline std::size_t memory_buffer_of(const StreamOptions& options) {
  return options.memory_buffer.value_or(kUsualMemoryBuffer).bytes;
}

/// Decides how much to ask one shard for, and how soon to ask again. Sizes are of replies' JSON.
///
/// Large replies cost the least CPU, but only a few of them fit in the buffer at once. So a shard asks for as much as
/// has been arriving in a tenth of a second, and at least for its share of the buffer. Where replies are slow, every
/// thread then has a request on its way.
class Pace {
 public:
  explicit Pace(const StreamOptions& options) : options_(options) {}

  /// Sets the limit for the next request, and returns the room to keep for its reply. `usual_record_bytes` is what
  /// other shards have found, or 0 if none has had a reply yet.
  std::size_t plan(std::size_t share_of_buffer, std::size_t usual_record_bytes);

  /// The most records to ask for.
  std::size_t limit() const { return limit_; }

  /// Learns from a reply that took `spent`, and returns how long to wait before the next request.
  SteadyClock::duration pause_after(const RecordsReply& reply, SteadyClock::duration spent);

  /// The least time between two requests.
  Duration least_pause() const;

  /// The size of this shard's records, or what is assumed of it.
  std::size_t record_bytes() const { return record_bytes_; }

 private:
  const StreamOptions& options_;
  std::size_t limit_ = 1;
  std::size_t record_bytes_ = 1'024;
  std::size_t last_reply_bytes_ = 0;
  std::size_t quick_reply_bytes_ = 0;  // What would arrive in a tenth of a second, at the rate of the last reply.
  std::size_t records_seen_ = 0;
  bool has_backlog_ = true;
};

}  // namespace millrace::kinesis
