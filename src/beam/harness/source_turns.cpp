#include "beam/harness/source_turns.h"

#include <utility>

namespace millrace::harness {
namespace {

constexpr Duration kTurnInStream{250};
constexpr Duration kTurnInBatch{10'000};
constexpr std::size_t kBytesInTurn = std::size_t{16} << 20U;

/// Restrictions that are put off come back at about this many a second. All at once, they would cost each bundle more
/// than its work does.
constexpr std::size_t kReturnsPerSecond = 64;

}  // namespace

SourceTurns::SourceTurns(const Bundle& bundle, const graph::Step& source)
    : bundle_(bundle),
      is_unbounded_(source.is_unbounded_source()),
      is_on_flink_(bundle.resources.program.target().is_flink_streaming()) {}

void SourceTurns::start_bundle() {
  bundle_started_at_ = Clock::now();
  turns_in_bundle_ = put_off_in_bundle_ = 0;
}

std::optional<Duration> SourceTurns::put_off(std::string_view restriction) {
  if (!is_on_flink_) return std::nullopt;
  const Clock::time_point now = Clock::now();
  if (const auto due = due_at_.find(restriction); due != due_at_.end()) {
    if (due->second > now) return std::chrono::ceil<Duration>(due->second - now);
    due_at_.erase(due);
  }
  // Each part of an unbounded source holds the watermark, and so gets its turn.
  const bool is_full = bundle_.output.size() >= kBytesInTurn || now - bundle_started_at_ >= kTurnInStream;
  if (is_unbounded_ || turns_in_bundle_ == 0 || !is_full) return std::nullopt;
  return std::chrono::seconds(put_off_in_bundle_++ / kReturnsPerSecond);
}

SourceTurns::Clock::time_point SourceTurns::begin() {
  ++turns_in_bundle_;
  output_before_turn_ = bundle_.output.size();
  has_emitted_ = false;
  turn_ends_at_ = Clock::now() + (is_unbounded_ || is_on_flink_ ? kTurnInStream : kTurnInBatch);
  return turn_ends_at_;
}

bool SourceTurns::may_go_on(Duration delay) {
  const bool is_busy = std::exchange(has_emitted_, false) && delay == Duration(0);
  return is_on_flink_ && is_busy && !has_filled_its_share() && Clock::now() < turn_ends_at_;
}

bool SourceTurns::has_filled_its_share() const {
  return is_on_flink_ && bundle_.output.size() - output_before_turn_ >= kBytesInTurn;
}

void SourceTurns::note_delay(std::string_view restriction, Duration delay) {
  if (is_on_flink_ && delay > Duration(0)) due_at_[std::string(restriction)] = Clock::now() + delay;
}

}  // namespace millrace::harness
