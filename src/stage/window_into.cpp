#include "stage/window_into.h"

#include <utility>

namespace millrace::stage {
namespace {

class WindowInto final : public Operator {
 public:
  WindowInto(StepContext context, graph::Windowing windowing)
      : Operator(std::move(context)), windowing_(std::move(windowing)) {}

  bool wants_ownership() const override { return true; }

  void process(Batch& batch) override {
    if (owns_input()) return forward(batch);
    Batch copy = batch.copy();
    forward(copy);
  }

 private:
  void forward(Batch& batch) {
    Stamps stamps;
    while (stamps.size() < batch.size()) {
      Stamp stamp = batch.stamps[stamps.size()];
      stamp.window = windowing_.is_global() ? Window{} : windowing_.window_fn->assign(stamp.time);
      stamps.extend(batch.stamps.run_end(stamps.size()), stamp);
    }
    batch.stamps = std::move(stamps);
    outputs().front()->deliver(batch);
  }

  graph::Windowing windowing_;
};

}  // namespace

std::unique_ptr<Operator> make_window_into(StepContext context, graph::Windowing windowing) {
  return std::make_unique<WindowInto>(std::move(context), std::move(windowing));
}

}  // namespace millrace::stage
