#include "state/view_assembly.h"

#include <utility>

namespace millrace::state {

class ViewAssembly::Sink final : public stage::ViewSink {
 public:
  Sink(ViewAssembly& assembly, SpillWriter& file) : assembly_(assembly), file_(file) {}

 private:
  void take(std::string_view key, std::string_view value) override {
    if (assembly_.sorter_) {
      assembly_.sorter_->add(key, value, file_);
    } else {
      assembly_.store_->append_values(value, 1, file_);
    }
  }

  ViewAssembly& assembly_;
  SpillWriter& file_;
};

ViewAssembly::ViewAssembly(const graph::Step& step, std::shared_ptr<ViewMemory> memory)
    : step_(step.id),
      logic_(*step.as<graph::View>().logic),
      memory_(std::move(memory)),
      charge_(memory_, step_),
      builder_(logic_.make_builder()) {}

void ViewAssembly::add(stage::Values& values, std::size_t first, std::size_t end, SpillWriter& file) {
  if (store_) {
    Sink sink(*this, file);
    logic_.encode(values, first, end, sink);
    return charge_for_store();
  }
  builder_->add(values, first, end);
  charge_.set(builder_->bytes());
  if (memory_->is_exceeded_by(step_)) relieve_memory(file);
}

void ViewAssembly::relieve_memory(SpillWriter& file) {
  using enum stage::ViewLayout;
  const bool is_worth_warning = builder_->bytes() >= (std::size_t{1} << 20U);
  if (logic_.layout() == kWithoutCoder && is_worth_warning) {
    memory_->warn(step_,
                  "this side input has outgrown its share of --memory_limit, but cannot go to disk, since its elements "
                  "have no coder; give them one");
  } else if (logic_.layout() == kCollected && is_worth_warning) {
    memory_->warn(step_,
                  "what is collected stays in memory, and has outgrown its share of --memory_limit; write a large "
                  "result to files instead");
  }
  // Nothing is gained for a view that is smaller than a store, or whose readers would each decode its one element.
  constexpr std::size_t kLeastBytes = 2048;
  if (!stage::can_be_stored(logic_.layout()) || builder_->size() < 2 || builder_->bytes() < kLeastBytes) return;

  const auto warn = [memory = memory_, step = step_](std::string_view cause) { memory->warn(step, cause); };
  store_ = std::make_shared<ViewStore>(memory_->directory_bytes(), memory_->reader_bytes(), warn);
  if (logic_.layout() != kList) sorter_ = std::make_unique<ViewSorter>(logic_, memory_->buffer_bytes());
  Sink sink(*this, file);
  builder_->encode(sink);
  builder_.reset();
  charge_for_store();
}

std::size_t ViewAssembly::buffered_bytes() const {
  if (!store_) return 0;
  return store_->buffered_bytes() + (sorter_ ? sorter_->buffered_bytes() : 0);
}

void ViewAssembly::flush(SpillWriter& file) {
  if (!store_) return;
  if (sorter_) sorter_->flush(file);
  store_->flush(file);
  charge_for_store();
}

std::shared_ptr<const FinishedView> ViewAssembly::finish_some(SpillWriter& file) {
  if (!store_) return std::make_shared<FinishedView>(FinishedView{logic_, std::move(charge_), builder_->finish()});
  if (sorter_ && !sorter_->merge_some(*store_, file)) return nullptr;
  flush(file);
  return std::make_shared<FinishedView>(FinishedView{logic_, std::move(charge_), nullptr, store_});
}

std::shared_ptr<const FinishedView> ViewAssembly::finish(SpillWriter& file) {
  std::shared_ptr<const FinishedView> finished;
  while (!finished) finished = finish_some(file);
  return finished;
}

}  // namespace millrace::state
