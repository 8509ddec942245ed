#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "beam/harness/bundle.h"

namespace millrace::harness {

/// Decides when a restriction runs, and for how long.
///
/// Flink never asks a source to stop. Until its bundle ends, it takes no checkpoint, does not move the watermark, and
/// keeps all of the bundle's output on its heap. So there a turn is limited in bytes too, and a bundle takes on only a
/// few of the thousands of restrictions that a large read has.
class SourceTurns {
 public:
  using Clock = std::chrono::steady_clock;

  SourceTurns(const Bundle& bundle, const graph::Step& source);

  void start_bundle();

  /// Returns how long the restriction should wait, if it is to be handed back untouched.
  std::optional<Duration> put_off(std::string_view restriction);

  /// Begins a restriction's turn, and returns when that is over.
  Clock::time_point begin();

  void note_output() { has_emitted_ = true; }
  bool has_filled_its_share() const;

  /// Whether a restriction that has returned, and asks for that delay, is called again in the same turn. Flink would
  /// resume it only in the next bundle.
  bool may_go_on(Duration delay);

  /// Flink cuts a delay to whole seconds, so the restriction may come back too soon.
  void note_delay(std::string_view restriction, Duration delay);

 private:
  const Bundle& bundle_;
  bool is_unbounded_;
  bool is_on_flink_;
  Clock::time_point bundle_started_at_;
  Clock::time_point turn_ends_at_;
  bool has_emitted_ = false;
  std::size_t output_before_turn_ = 0;
  std::size_t turns_in_bundle_ = 0;
  std::size_t put_off_in_bundle_ = 0;
  std::map<std::string, Clock::time_point, std::less<>> due_at_;
};

}  // namespace millrace::harness
