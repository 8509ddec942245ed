#pragma once

#include <cstddef>
#include <memory>

#include "millrace/stage/view.h"
#include "state/view_memory.h"
#include "state/view_sorter.h"
#include "state/view_store.h"

namespace millrace::state {

/// One window's view, once it is whole. Thread-safe.
struct FinishedView {
  /// The object that one reader receives.
  std::shared_ptr<const void> open() const { return stored ? logic.open(stored) : resident; }

  const stage::ViewLogic& logic;
  ViewMemory::Charge charge;
  std::shared_ptr<const void> resident{};
  std::shared_ptr<const stage::StoredView> stored{};  ///< It is null if the view is in memory.
};

/// Builds one window's view: in memory while that has room, and from then on on disk. The embedded engine and the
/// workers of other runners both use it. One thread at a time.
class ViewAssembly {
 public:
  ViewAssembly(const graph::Step& step, std::shared_ptr<ViewMemory> memory);

  /// May move from those rows.
  void add(stage::Values& values, std::size_t first, std::size_t end, SpillWriter& file);

  /// What is on its way to disk. `flush` writes it.
  std::size_t buffered_bytes() const;
  void flush(SpillWriter& file);

  /// Does a slice of the work that is left once all elements have come. Returns null until that is done.
  std::shared_ptr<const FinishedView> finish_some(SpillWriter& file);
  std::shared_ptr<const FinishedView> finish(SpillWriter& file);

 private:
  class Sink;

  void relieve_memory(SpillWriter& file);
  void charge_for_store() { charge_.set(buffered_bytes() + store_->directory_bytes()); }

  graph::StepId step_;
  const stage::ViewLogic& logic_;
  std::shared_ptr<ViewMemory> memory_;
  ViewMemory::Charge charge_;
  std::unique_ptr<stage::ViewBuilder> builder_;  // It is null once there is a store.
  std::shared_ptr<ViewStore> store_;
  std::unique_ptr<ViewSorter> sorter_;  // A store that has keys is filled through this.
};

}  // namespace millrace::state
