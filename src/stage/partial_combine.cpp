#include "millrace/stage/partial_combine.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "millrace/base/hash.h"
#include "stage/combining_gain.h"
#include "stage/slice_combine.h"

namespace millrace::stage {
namespace {

constexpr std::size_t kRowsToGather = 256;

class PartialCombine final : public ElementwiseOperator {
 public:
  PartialCombine(StepContext context, std::unique_ptr<PartialCombiner> combiner, graph::Windowing windowing)
      : ElementwiseOperator(std::move(context)),
        combiner_(std::move(combiner)),
        windowing_(std::move(windowing)),
        combines_(windowing_.allows_partial_combine()) {}

  void process(Batch& batch) override {
    if (is_scattered(batch)) {
      gather(batch);
    } else {
      ElementwiseOperator::process(batch);
      rows_ += batch.size();
    }
    if (gain_.note_batch(std::exchange(rows_, 0), keys_, bytes_, host().limits())) emit_and_go_on();
  }

  void finish_bundle() override {
    emit_tables();
    gain_ = {};
  }

 private:
  struct WindowTable {
    std::unique_ptr<PartialTable> table;
    Values gathered;  // These rows have yet to be added.
    std::size_t gathered_bytes = 0;
  };

  struct HashOfWindow {
    std::size_t operator()(const Window& window) const {
      return detail::hash_integer(static_cast<std::uint64_t>(window.end.time_since_epoch().count())) ^
             static_cast<std::uint64_t>(window.start.time_since_epoch().count());
    }
  };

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
    add_rows(*table_of(stamp().window, values.type()).table, values, row, end);
  }

  WindowTable& table_of(const Window& window, const ElementType& type) {
    const auto found = tables_.find(window);
    if (found != tables_.end()) return found->second;
    WindowTable& made = tables_.emplace(window, WindowTable{combiner_->make_table(host()), Values(type)}).first->second;
    bytes_ += bytes_of(made.table);
    return made;
  }

  void add_rows(PartialTable& table, Values& values, std::size_t& row, std::size_t end) {
    const std::size_t keys_before = table.size();
    bytes_ -= table.bytes();
    table.add(values, row, end, nullptr);
    keys_ += table.size() - keys_before;
    bytes_ += table.bytes();
  }

  /// Whether the rows jump about among many windows, as those of a file that is not in the order of time do.
  bool is_scattered(const Batch& batch) const {
    constexpr std::size_t kManyWindows = 16;
    if (!combines_ || gain_.passes_through() || tables_.size() < kManyWindows) return false;
    return batch.values.type().copy != nullptr && batch.size() >= kRowsToGather && batch.stamps.window_run_end(0) < 4;
  }

  /// Each row that was added by itself would wait for its table's cache misses. So a window's rows are first gathered.
  void gather(Batch& batch) {
    const ElementType& type = batch.values.type();
    const Timestamp watermark = host().watermark();
    for (std::size_t row = 0; row < batch.size(); ++row) {
      const Window& window = batch.stamps.windows()[row];
      if (windowing_.has_expired(window, watermark)) {
        host().count_late(step().id, 1);
        continue;
      }
      WindowTable& each = table_of(window, type);
      each.gathered.append_copied(batch.values, row, 1);
      // A vector may have room for twice what it holds.
      const std::size_t bytes = (2 * type.size) + type.heap_size(batch.values.at(row), 1);
      each.gathered_bytes += bytes;
      bytes_ += bytes;
      if (each.gathered.size() == kRowsToGather) add_gathered(each);
    }
  }

  void add_gathered(WindowTable& each) {
    Values gathered = std::move(each.gathered);
    bytes_ -= std::exchange(each.gathered_bytes, 0);
    rows_ += gathered.size();
    std::size_t row = 0;
    try {
      add_rows(*each.table, gathered, row, gathered.size());
    } catch (const Aborted&) {
      throw;
    } catch (...) {
      fail(gathered, row, detail::current_exception_message());
    }
  }

  void emit_table(const Window& window, WindowTable& each) {
    if (each.gathered.size() != 0) add_gathered(each);
    set_stamp({.time = window.max_timestamp(), .window = window});
    each.table->emit(0, each.table->size(), *outputs().front());
  }

  /// A lane finds its own tables fastest if the windows come in order.
  void emit_tables() {
    std::vector<Window> windows;
    windows.reserve(tables_.size());
    for (const auto& each : tables_) windows.push_back(each.first);
    std::ranges::sort(windows);
    for (const Window& window : windows) emit_table(window, tables_.extract(window).mapped());
    keys_ = 0;
    bytes_ = 0;
    rows_ = 0;
  }

  /// A lone table that is well within its budget is used again, since it would only grow to the same size.
  void emit_and_go_on() {
    if (tables_.size() != 1 || bytes_ > host().limits().partial_combine_bytes / 4) return emit_tables();
    auto& [window, only] = *tables_.begin();
    emit_table(window, only);
    only.table->clear();
    keys_ = 0;
    bytes_ = bytes_of(only.table);
  }

  std::unique_ptr<PartialCombiner> combiner_;
  graph::Windowing windowing_;
  bool combines_;
  std::unordered_map<Window, WindowTable, HashOfWindow> tables_;
  std::size_t rows_ = 0;  // These have been combined or passed through since `gain_` last heard.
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
