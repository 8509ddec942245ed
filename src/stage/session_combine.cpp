#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "stage/combining_gain.h"
#include "stage/slice_combine.h"

namespace millrace::stage {
namespace {

// A trigger meets a smaller count exactly. A larger one may be passed by the weight of one piece, which these keep
// under a tenth of it.
constexpr std::int64_t kLeastInexactCount = 10'000;
constexpr std::int64_t kPiecesPerCount = 20;
constexpr std::size_t kLongestRun = kLeastInexactCount / kPiecesPerCount;

/// The least count in a trigger that is above 1. A count of 1 only says that there is something to emit.
std::int64_t least_count(const graph::Trigger& trigger) {
  std::int64_t least = trigger.count > 1 ? trigger.count : std::numeric_limits<std::int64_t>::max();
  for (const graph::Trigger& child : trigger.children) least = std::min(least, least_count(child));
  return least;
}

/// A slice is as long as the gap, so a key's elements within one are all of one session.
class SessionCombine final : public ElementwiseOperator {
 public:
  SessionCombine(StepContext context, std::unique_ptr<PartialCombiner> combiner, graph::Windowing windowing)
      : ElementwiseOperator(std::move(context)),
        combiner_(std::move(combiner)),
        windowing_(std::move(windowing)),
        gap_(windowing_.window_fn->standard().value_or(graph::StandardWindows{}).size),
        full_weight_(least_count(windowing_.trigger) / kPiecesPerCount) {}

  void process(Batch& batch) override {
    times_ = &batch.stamps.times();
    ElementwiseOperator::process(batch);
    if (gain_.note_batch(batch.size(), pieces_, bytes_, host().limits())) emit_slices();
  }

  void finish_bundle() override {
    emit_slices();
    gain_ = {};
  }

 private:
  void emit_slices() {
    for (const auto& [start, slice] : std::exchange(slices_, {})) {
      const std::size_t count = slice.pieces.size();
      for (std::size_t first = 0; first < count; first += host().limits().batch_rows)
        emit_pieces(slice, first, std::min(count, first + host().limits().batch_rows));
    }
    bytes_ = 0;
    pieces_ = 0;
  }

  struct Piece {
    Timestamp first = Timestamp::max();
    Timestamp last = Timestamp::min();
    std::int64_t weight = 0;
  };

  struct Slice {
    std::unique_ptr<PartialTable> table;
    std::vector<Piece> pieces;  // One for each of the table's keys.

    std::size_t bytes() const { return bytes_of(table) + (pieces.capacity() * sizeof(Piece)); }
  };

  void emit_pieces(const Slice& slice, std::size_t first, std::size_t end) {
    const bool weighs = windowing_.trigger.counts_elements();
    emitted_.truncate(0);
    for (std::size_t row = 0; row < end - first; ++row) {
      const Piece& piece = slice.pieces[first + row];
      emitted_.extend(row + 1, {.time = piece.last, .window = {piece.first, piece.last + gap_}});
      if (weighs) emitted_.set_weight(row, piece.weight);
    }
    Outlet& out = *outputs().front();
    out.follow(emitted_);
    slice.table->emit(first, end, out);
    out.stop_following();
  }

  bool is_late(Timestamp time) const { return windowing_.has_expired({time, time + gap_}, host().watermark()); }

  std::size_t run_end(const Stamps& stamps, std::size_t row) const override {
    const Timestamp time = stamps.times()[row];
    if (is_late(time)) return row + 1;
    if (gain_.passes_through()) {
      std::size_t end = row + 1;
      while (end < stamps.size() && !is_late(stamps.times()[end])) ++end;
      return end;
    }
    const Timestamp start = floor_to(time, gap_);
    return stamps.time_run_end(row, is_late(start) ? time : start, start + gap_);
  }

  void process_rows(Values& values, std::size_t& row, std::size_t end) override {
    if (is_late(stamp().time)) {
      host().count_late(step().id, end - row);
      row = end;
    }
    if (gain_.passes_through()) return pass_through(values, row, end);
    while (row < end) add_rows(values, row, std::min(end, row + kLongestRun));
  }

  /// Makes a piece of each row.
  void pass_through(Values& values, std::size_t& row, std::size_t end) {
    emitted_.truncate(0);
    for (std::size_t at = row; at < end; ++at) {
      const Timestamp time = (*times_)[at];
      emitted_.extend(emitted_.size() + 1, {.time = time, .window = {time, time + gap_}});
    }
    Outlet& out = *outputs().front();
    out.follow(emitted_);
    combiner_->pass_through(values, row, end, out);
    out.stop_following();
  }

  void add_rows(Values& values, std::size_t& row, std::size_t end) {
    Slice& slice = slices_[floor_to(stamp().time, gap_)];
    bytes_ -= slice.bytes();
    if (!slice.table) slice.table = make_slice_table(*combiner_, host(), latest_keys_);
    const std::size_t first = row;
    slice.table->add(values, row, end, entries_.data());
    latest_keys_ = slice.table->size();
    pieces_ += latest_keys_ - slice.pieces.size();
    slice.pieces.resize(latest_keys_);
    std::int64_t heaviest = 0;
    for (std::size_t at = first; at < end; ++at) {
      Piece& piece = slice.pieces[entries_[at - first]];
      piece.first = std::min(piece.first, (*times_)[at]);
      piece.last = std::max(piece.last, (*times_)[at]);
      heaviest = std::max(heaviest, ++piece.weight);
    }
    bytes_ += slice.bytes();
    if (heaviest >= full_weight_) finish_bundle();
  }

  std::unique_ptr<PartialCombiner> combiner_;
  graph::Windowing windowing_;
  Duration gap_;
  std::int64_t full_weight_;
  std::map<Timestamp, Slice> slices_;
  std::size_t bytes_ = 0;
  std::size_t pieces_ = 0;
  CombiningGain gain_;
  std::size_t latest_keys_ = 0;
  const Column<Timestamp>* times_ = nullptr;  // Those of the present batch.
  Stamps emitted_;                            // Those of the pieces that are being emitted.
  std::array<std::uint32_t, kLongestRun> entries_{};
};

}  // namespace

bool can_combine_sessions(const graph::Windowing& windowing, const Limits& limits) {
  return windowing.timestamp_combiner == TimestampCombiner::kEndOfWindow &&
         (!windowing.trigger.counts_elements() ||
          (limits.weighs_partials && least_count(windowing.trigger) >= kLeastInexactCount));
}

std::unique_ptr<Operator> make_session_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing) {
  return std::make_unique<SessionCombine>(std::move(context), std::move(combiner), std::move(windowing));
}

}  // namespace millrace::stage
