#include "transforms/join_broadcast.h"

#include <utility>

namespace millrace::detail {

void JoinBroadcast::copy(std::size_t side, const stage::Values& pairs, std::size_t most_bytes) {
  if (is_given_up_[side]) return;
  stage::Values copied(pairs.type());
  copied.append_copied(pairs, 0, pairs.size());
  const std::size_t bytes = sizeof copied + copied.bytes() + (copied.size() * JoinTable::kBytesPerRow);
  {
    const Lock lock(mutex_);
    Copy& whole = copies_[side];
    if (!is_given_up_[side] && whole.bytes + bytes <= most_bytes) {
      whole.rows += copied.size();
      whole.bytes += bytes;
      whole.batches.push_back(std::move(copied));
      return;
    }
  }
  give_up(side);
}

std::shared_ptr<const JoinTable> JoinBroadcast::table_of(std::size_t side, std::size_t rows) {
  // A row that goes through the grouping costs about as much as putting this many in the table.
  constexpr std::size_t kRowsBuiltForOneGrouped = 16;
  if (is_given_up_[side]) return nullptr;
  const Lock lock(mutex_);
  Copy& whole = copies_[side];
  whole.rows_that_asked += rows;
  if (!is_given_up_[side] && !whole.table && whole.rows_that_asked * kRowsBuiltForOneGrouped >= whole.rows)
    whole.table = std::make_shared<const JoinTable>(std::move(whole.batches), tagger(side));
  return whole.table;
}

void JoinBroadcast::give_up(std::size_t side) {
  if (is_given_up_[side].exchange(true)) return;
  Copy freed;  // It is destroyed after the lock is released.
  const Lock lock(mutex_);
  std::swap(freed, copies_[side]);
}

}  // namespace millrace::detail
