#include "engine/execute/spare_values.h"

#include <utility>

namespace millrace::engine {

void SpareValues::offer(stage::Values& values, std::size_t bytes) {
  if (!is_any_wanted_) return;
  const detail::Lock lock(mutex_);
  const auto wanted = spares_.find(&values.type());
  if (wanted == spares_.end() || values.size() == 0 || bytes > room_) return;
  room_ -= bytes;
  wanted->second.push_back({std::move(values), bytes});
}

std::optional<stage::Values> SpareValues::take(const detail::ElementType& type) {
  const detail::Lock lock(mutex_);
  is_any_wanted_ = true;
  std::vector<Spare>& spares = spares_[&type];
  if (spares.empty()) return std::nullopt;
  Spare spare = std::move(spares.back());
  spares.pop_back();
  room_ += spare.bytes;
  return std::move(spare.values);
}

}  // namespace millrace::engine
