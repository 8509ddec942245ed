#include "connectors/kinesis/pace.h"

#include <algorithm>

namespace millrace::kinesis {
namespace {

using Seconds = std::chrono::duration<double>;

// Kinesis's limits for each shard. All of the stream's consumers share the last two.
constexpr std::size_t kMostRecords = 10'000;
constexpr double kCallsPerSecond = 5;
constexpr double kBytesPerSecond = 2 << 20U;

// The largest holds about a second of a shard's allowance, and five of the smallest do.
constexpr std::size_t kLargestReply = std::size_t{3} << 20U;
constexpr std::size_t kSmallestReply = kLargestReply / 5;

}  // namespace

std::size_t Pace::plan(std::size_t share_of_buffer, std::size_t usual_record_bytes) {
  if (records_seen_ == 0 && usual_record_bytes != 0) record_bytes_ = usual_record_bytes;
  const std::size_t largest = std::min(static_cast<std::size_t>(options_.read_share * kLargestReply),
                                       std::max(memory_buffer_of(options_), kSmallestReply));
  const std::size_t wanted = std::min(std::max({quick_reply_bytes_, share_of_buffer, kSmallestReply}), largest);
  // A request limits records and not bytes, and one large reply makes Kinesis throttle every consumer for seconds. So a
  // job that has only a share asks for many records only once it has seen how large this shard's are.
  const std::size_t most = options_.read_share < 1 ? std::min(1 + 4 * records_seen_, kMostRecords) : kMostRecords;
  if (usual_record_bytes == 0) {
    // The records may be of any size, so the first requests ask for few, and keep much room.
    constexpr std::size_t kFirstLimit = 500;
    limit_ = std::min({wanted / record_bytes_, kFirstLimit, most});
    return kLargestReply;
  }
  limit_ = std::clamp<std::size_t>(wanted / record_bytes_, 1, most);
  return has_backlog_ ? limit_ * record_bytes_ : last_reply_bytes_;
}

SteadyClock::duration Pace::pause_after(const RecordsReply& reply, SteadyClock::duration spent) {
  constexpr Seconds kQuick{0.1};
  has_backlog_ = reply.count >= limit_ || reply.behind.value_or(Duration(0)) > options_.poll_interval;
  last_reply_bytes_ = reply.page.bytes.size();
  const double quickness = kQuick / std::max<Seconds>(spent, Duration(1));
  quick_reply_bytes_ = static_cast<std::size_t>(quickness * static_cast<double>(last_reply_bytes_));
  if (reply.count > 0) record_bytes_ = last_reply_bytes_ / reply.count;
  records_seen_ += reply.count;

  const auto allowance = std::chrono::ceil<Duration>(
      Seconds(static_cast<double>(reply.billed_bytes) / (options_.read_share * kBytesPerSecond)));
  const Duration interval = has_backlog_ ? allowance : std::max(allowance, options_.poll_interval);
  // The least pause counts from the reply, since the request may have been held up on its way.
  return std::max<SteadyClock::duration>(least_pause(), interval - spent);
}

Duration Pace::least_pause() const {
  return std::chrono::round<Duration>(Seconds(1 / (options_.read_share * kCallsPerSecond)));
}

}  // namespace millrace::kinesis
