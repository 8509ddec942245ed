#include "millrace/stage/partial_combine.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "millrace/base/byte_size.h"
#include "stage/combining_gain.h"
#include "stage/slice_combine.h"

namespace millrace::stage {
namespace {

constexpr std::size_t kRowsOfABusyTable = 256;

class PartialCombine final : public ElementwiseOperator {
 public:
  PartialCombine(StepContext context, std::unique_ptr<PartialCombiner> combiner, graph::Windowing windowing)
      : ElementwiseOperator(std::move(context)),
        combiner_(std::move(combiner)),
        windowing_(std::move(windowing)),
        combines_(windowing_.allows_partial_combine()) {}

  void process(Batch& batch) override {
    ElementwiseOperator::process(batch);
    if (gain_.note_batch(batch.size(), keys_, bytes_, host().limits())) emit_and_go_on();
  }

  void finish_bundle() override {
    emit_tables();
    gain_ = {};
  }

 private:
  std::size_t run_end(const Stamps& stamps, std::size_t row) const override {
    return combines_ ? stamps.window_run_end(row) : stamps.run_end(row);
  }

  void process_rows(Values& values, std::size_t& row, std::size_t end) override {
    // Late elements are counted here, since the grouping could count only accumulators.
    if (windowing_.has_expired(stamp().window, host().watermark())) {
      host().count_late(step().id, end - row);
      row = end;
      return;
    }
    if (!combines_ || gain_.passes_through()) return combiner_->pass_through(values, row, end, *outputs().front());
    std::unique_ptr<PartialTable>& table = tables_[stamp().window];
    bytes_ -= bytes_of(table);
    if (!table) table = combiner_->make_table(host());
    const std::size_t keys_before = table->size();
    const std::size_t rows = end - row;
    table->add(values, row, end, nullptr);
    keys_ += table->size() - keys_before;
    if (table->size() != keys_before && rows >= kRowsOfABusyTable) keep_sparse(*table);
    bytes_ += bytes_of(table);
  }

  /// In a table that stays in the cache, a collision's mispredicted branch costs more than the rest of a look-up.
  void keep_sparse(PartialTable& table) const {
    constexpr std::size_t kMostKeys = 2048;
    if (table.size() <= kMostKeys && tables_.size() == 1 && host().limits().partial_combine_bytes >= MiB(4).bytes)
      table.reserve(std::bit_ceil(std::max<std::size_t>(4 * table.size(), 64)) - 1);
  }

  void emit_table(const Window& window, PartialTable& table) {
    set_stamp({.time = window.max_timestamp(), .window = window});
    table.emit(0, table.size(), *outputs().front());
  }

  void emit_tables() {
    for (; !tables_.empty(); tables_.erase(tables_.begin()))
      emit_table(tables_.begin()->first, *tables_.begin()->second);
    keys_ = 0;
    bytes_ = 0;
  }

  /// A lone table that is well within its budget is used again, since it would only grow to the same size.
  void emit_and_go_on() {
    if (tables_.size() != 1 || bytes_ > host().limits().partial_combine_bytes / 4) return emit_tables();
    const auto& [window, table] = *tables_.begin();
    emit_table(window, *table);
    table->clear();
    keys_ = 0;
    bytes_ = bytes_of(table);
  }

  std::unique_ptr<PartialCombiner> combiner_;
  graph::Windowing windowing_;
  bool combines_;
  std::map<Window, std::unique_ptr<PartialTable>> tables_;
  std::size_t bytes_ = 0;
  std::size_t keys_ = 0;
  CombiningGain gain_;
};

}  // namespace

bool combines_by_slices(const graph::Windowing& windowing, bool can_copy, const Limits& limits) {
  const auto windows = windowing.is_global() ? std::nullopt : windowing.window_fn->standard();
  if (!windows) return false;
  if (windowing.is_merging()) return can_combine_sessions(windowing, limits);
  return can_copy && windows->period < windows->size && windowing.allows_partial_combine();
}

std::unique_ptr<Operator> make_partial_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing) {
  if (context.assigns_windows) {
    const auto make = windowing.is_merging() ? make_session_combine : make_sliding_combine;
    return make(std::move(context), std::move(combiner), std::move(windowing));
  }
  return std::make_unique<PartialCombine>(std::move(context), std::move(combiner), std::move(windowing));
}

}  // namespace millrace::stage
