#include "stage/window_into.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>
#include <vector>

namespace millrace::stage {
namespace {

class StampOperator : public Operator {
 public:
  StampOperator(StepContext context, graph::Windowing windowing)
      : Operator(std::move(context)), windowing_(std::move(windowing)) {}

  bool wants_ownership() const override { return true; }

  void process(Batch& batch) override {
    if (owns_input()) return forward(batch);
    Batch copy = batch.copy();
    forward(copy);
  }

 protected:
  virtual void forward(Batch& batch) = 0;
  const graph::Windowing& windowing() const { return windowing_; }

 private:
  graph::Windowing windowing_;
};

bool is_fixed(const graph::Windowing& windowing) {
  const auto standard = windowing.is_global() ? std::nullopt : windowing.window_fn->standard();
  return standard && standard->size == standard->period &&
         windowing.window_fn->merging() == graph::WindowFn::Merging::kNone;
}

class WindowInto final : public StampOperator {
 public:
  using StampOperator::StampOperator;

 private:
  void forward(Batch& batch) override {
    // While each row has one window, the values stay where they are.
    Column<Window> column;
    for (std::size_t row = 0; row < batch.size();) {
      assign(batch, row);
      if (windows_.size() != 1) return copy_into_windows(batch);
      const std::size_t end = same_window_end(batch.stamps, row, windows_.front());
      column.extend(std::exchange(row, end), end, windows_.front());
    }
    batch.stamps.set_windows(std::move(column));
    outputs().front()->deliver(batch);
  }

  /// The end of the rows that are sure to be in `row`'s window alone.
  std::size_t same_window_end(const Stamps& stamps, std::size_t row, const Window& window) const {
    if (windowing().is_global()) return stamps.size();
    return is_fixed_ ? stamps.time_run_end(row, window.start, window.end) : row + 1;
  }

  void copy_into_windows(Batch& batch) {
    const ElementType& type = batch.values.type();
    if (type.copy == nullptr)
      throw std::invalid_argument(fmt::format("{} cannot be copied into several windows", type.name));
    Batch copies(type);
    std::size_t bytes = 0;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      assign(batch, row);
      Stamp stamp = batch.stamps[row];
      const std::size_t row_bytes = type.size + type.heap_size(batch.values.at(row), 1);
      for (Window& window : windows_) {
        stamp.window = std::move(window);
        copies.values.append_copied(batch.values, row, 1);
        copies.stamps.extend(copies.size(), stamp);
        bytes += row_bytes;
        if (copies.size() < host().limits().batch_rows && bytes < host().limits().batch_bytes) continue;
        outputs().front()->deliver(copies);
        copies.clear();
        bytes = 0;
      }
    }
    outputs().front()->deliver(copies);
  }

  void assign(Batch& batch, std::size_t row) {
    windows_.clear();
    if (windowing().is_global()) {
      windows_.emplace_back();
      return;
    }
    const Timestamp time = batch.stamps.times()[row];
    windowing().window_fn->assign(batch.values.at(row), time, windows_);
    for (const Window& window : windows_) {
      if (window.end > time && window.end > window.start) continue;
      throw std::invalid_argument(
          fmt::format("an element at {} was given a window that is empty or ends before it", format_time(time)));
    }
  }

  bool is_fixed_ = is_fixed(windowing());
  std::vector<Window> windows_;
};

class PassOn final : public StampOperator {
 public:
  using StampOperator::StampOperator;

 private:
  void forward(Batch& batch) override { outputs().front()->deliver(batch); }
};

class SplitLate final : public StampOperator {
 public:
  using StampOperator::StampOperator;

 private:
  void forward(Batch& batch) override {
    std::vector<std::uint32_t> on_time;
    std::vector<std::uint32_t> late;
    const Timestamp watermark = host().watermark();
    const bool by_timestamp = step().as<graph::SplitLate>().by_timestamp;
    for (std::uint32_t row = 0; row < batch.size(); ++row) {
      const bool is_late = by_timestamp ? batch.stamps.times()[row] < watermark
                                        : windowing().has_expired(batch.stamps.windows()[row], watermark);
      (is_late ? late : on_time).push_back(row);
    }
    if (late.empty()) return outputs()[0]->deliver(batch);

    Batch part(batch.values.type());
    part.append_moved(batch, on_time);
    outputs()[0]->deliver(part);
    part.clear();
    part.values.append_moved(batch.values, late);
    for (const std::uint32_t row : late)
      part.stamps.extend(part.stamps.size() + 1, {.time = batch.stamps.times()[row]});
    outputs()[1]->deliver(part);
  }
};

}  // namespace

std::unique_ptr<Operator> make_window_into(StepContext context, graph::Windowing windowing) {
  return std::make_unique<WindowInto>(std::move(context), std::move(windowing));
}

std::unique_ptr<Operator> make_pass_on(StepContext context) {
  return std::make_unique<PassOn>(std::move(context), graph::Windowing{});
}

std::unique_ptr<Operator> make_split_late(StepContext context, graph::Windowing windowing) {
  return std::make_unique<SplitLate>(std::move(context), std::move(windowing));
}

}  // namespace millrace::stage
