#include "engine/lanes/exchange.h"

#include <utility>

namespace millrace::engine {

Exchange::Exchange(const stage::KeyCodec& keys, const detail::ElementType& type, const Budget& budget, Send send)
    : keys_(keys), budget_(budget), send_(std::move(send)) {
  for (std::size_t lane = 0; lane < budget.grouping_lanes; ++lane) lanes_.push_back({stage::Batch(type)});
}

void Exchange::add(stage::Batch& pairs) {
  const detail::ElementType& type = pairs.values.type();
  // Long batches give each of a lane's key groups enough rows to overlap its cache misses.
  const std::size_t most_rows = 4 * budget_.stage.batch_rows;
  sorter_.sort(keys_, pairs.values);
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    const auto rows = sorter_.rows(first_key_group(lane, lanes_.size()), first_key_group(lane + 1, lanes_.size()));
    if (rows.empty()) continue;
    Pending& pending = lanes_[lane];
    const std::size_t first = pending.batch.size();
    pending.batch.append_moved(pairs, rows);
    pending.bytes += (rows.size() * type.size) + type.heap_size(pending.batch.values.at(first), rows.size());
    if (pending.batch.size() >= most_rows || pending.bytes >= budget_.exchange_batch_bytes) {
      const std::size_t expected_rows = pending.batch.size() + rows.size();
      send(lane);
      pending.batch.values.reserve(expected_rows);
    }
  }
}

void Exchange::flush() {
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (!lanes_[lane].batch.empty()) send(lane);
  }
}

void Exchange::send(std::size_t lane) {
  Pending& pending = lanes_[lane];
  pending.bytes = 0;
  send_(lane, std::exchange(pending.batch, stage::Batch(pending.batch.values.type())));
}

}  // namespace millrace::engine
