#include "millrace/stage/partial_combine.h"

#include <map>
#include <utility>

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
  static constexpr std::size_t kBytesPerWindow = 256;

  /// How many tables' worth of rows go uncombined after one that did not pay, before the next try.
  static constexpr std::size_t kPassThroughFactor = 16;

  std::size_t run_end(const Stamps& stamps, std::size_t row) const override {
    return combines_ ? stamps.window_run_end(row) : stamps.run_end(row);
  }

  void process_rows(Values& values, std::size_t& row, std::size_t end) override {
    // Here, since the grouping could count only accumulators.
    if (windowing_.has_expired(stamp().window, host().watermark())) {
      return host().count_late(step().id, end - std::exchange(row, end));
    }
    if (!combines_ || rows_to_pass_through_ > 0) return combiner_->pass_through(values, row, end, *outputs().front());
    std::unique_ptr<PartialTable>& table = tables_[stamp().window];
    const std::size_t before = table ? table->bytes() + kBytesPerWindow : 0;
    if (!table) table = combiner_->make_table(host());
    table->add(values, row, end);
    bytes_ = bytes_ - before + table->bytes() + kBytesPerWindow;
  }

  void emit_tables() {
    std::size_t keys = 0;
    while (!tables_.empty()) {
      const auto node = tables_.extract(tables_.begin());
      keys += node.mapped()->size();
      set_stamp({.time = node.key().max_timestamp(), .window = node.key()});
      node.mapped()->emit(*outputs().front());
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

std::unique_ptr<Operator> make_partial_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing) {
  return std::make_unique<PartialCombine>(std::move(context), std::move(combiner), std::move(windowing));
}

}  // namespace millrace::stage
