#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "engine/lanes/key_group_sorter.h"
#include "engine/plan/budget.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// Deals one worker's pairs out to the lanes of a keyed stage.
class Exchange {
 public:
  using Send = std::function<void(std::size_t lane, stage::Batch&& batch)>;

  Exchange(const stage::KeyCodec& keys, const detail::ElementType& type, const Budget& budget, Send send);

  /// Moves from `pairs`.
  void add(stage::Batch& pairs);

  /// Sends what has been gathered.
  void flush();

 private:
  struct Pending {
    stage::Batch batch;
    std::size_t bytes = 0;
  };

  void send(std::size_t lane);

  const stage::KeyCodec& keys_;
  const Budget& budget_;
  Send send_;
  KeyGroupSorter sorter_;
  std::vector<Pending> lanes_;
};

}  // namespace millrace::engine
