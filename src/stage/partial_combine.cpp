#include "millrace/stage/partial_combine.h"

#include <map>
#include <utility>

#include "stage/slice_combine.h"

namespace millrace::stage {
namespace {

class PartialCombine final : public ElementwiseOperator {
 public:
  PartialCombine(StepContext context, std::unique_ptr<PartialCombiner> combiner, graph::Windowing windowing)
      : ElementwiseOperator(std::move(context)),
        combiner_(std::move(combiner)),
        windowing_(std::move(windowing)),
        combines_(windowing_.allows_partial_combine()) {}

  void process(Batch& batch) override {
    ElementwiseOperator::process(batch);
    if (rows_to_pass_through_ > 0) {
      rows_to_pass_through_ -= std::min(rows_to_pass_through_, batch.size());
      return;
    }
    rows_added_ += batch.size();
    if (bytes_ > host().limits().partial_combine_bytes) emit_tables();
  }

  void finish_bundle() override {
    emit_tables();
    rows_to_pass_through_ = 0;
  }

 private:
  /// How many tables' worth of rows go uncombined after one that did not pay, before the next try.
  static constexpr std::size_t kPassThroughFactor = 16;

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
    if (!combines_ || rows_to_pass_through_ > 0) return combiner_->pass_through(values, row, end, *outputs().front());
    std::unique_ptr<PartialTable>& table = tables_[stamp().window];
    bytes_ -= bytes_of(table);
    if (!table) table = combiner_->make_table(host());
    table->add(values, row, end, nullptr);
    bytes_ += bytes_of(table);
  }

  void emit_tables() {
    std::size_t keys = 0;
    while (!tables_.empty()) {
      const auto node = tables_.extract(tables_.begin());
      keys += node.mapped()->size();
      set_stamp({.time = node.key().max_timestamp(), .window = node.key()});
      node.mapped()->emit(0, node.mapped()->size(), *outputs().front());
    }
    // With mostly distinct keys, a look-up here only adds to the one after the exchange.
    if (4 * keys > 3 * rows_added_) rows_to_pass_through_ = kPassThroughFactor * rows_added_;
    rows_added_ = 0;
    bytes_ = 0;
  }

  std::unique_ptr<PartialCombiner> combiner_;
  graph::Windowing windowing_;
  bool combines_;
  std::map<Window, std::unique_ptr<PartialTable>> tables_;
  std::size_t bytes_ = 0;
  std::size_t rows_added_ = 0;
  std::size_t rows_to_pass_through_ = 0;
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
