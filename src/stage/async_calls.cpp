#include "stage/async_calls.h"

#include <utility>

namespace millrace::stage {
namespace {

void append_element(const AsyncCall& call, Batch& to) {
  to.values.append_copied(call.batch->values, call.row, 1);
  to.stamps.append(call.batch->stamps, call.row, 1);
}

}  // namespace

void AsyncCalls::add(Batch batch) {
  // Elements share storage in small groups, so that a call that takes long keeps few others in memory.
  constexpr std::size_t kRowsTogether = 16;
  if (batch.empty()) return;
  bytes_per_element_ = batch.bytes() / batch.size();
  std::vector<AsyncCall*> added;
  added.reserve(batch.size());
  for (std::size_t first = 0; first < batch.size(); first += kRowsTogether) {
    const std::size_t count = std::min(kRowsTogether, batch.size() - first);
    const auto group = std::make_shared<Batch>(batch.values.type());
    group->values.append_moved(batch.values, first, count);
    group->stamps.append(batch.stamps, first, count);
    for (std::size_t row = 0; row < count; ++row) {
      const std::uint64_t number = next_number_++;
      AsyncCall call{number, group, row, logic_.hash_key(group->values.at(row))};
      added.push_back(&calls_.emplace_hint(calls_.end(), number, std::move(call))->second);
      ++times_[group->stamps.times()[row]];
    }
  }
  dispatcher_.add(added);
}

AsyncCalls::Results AsyncCalls::release(std::span<AsyncCall* const> answered) {
  Results results{Batch(logic_.input_type())};
  results.elements.values.reserve(answered.size());
  results.answers.reserve(answered.size());
  for (AsyncCall* call : answered) {
    append_element(*call, results.elements);
    results.answers.push_back(std::move(call->answer).value_or(Answer()));
    const auto time = times_.find(call->batch->stamps.times()[call->row]);
    if (--time->second == 0) times_.erase(time);
    calls_.erase(std::uint64_t{call->number});
  }
  return results;
}

std::size_t AsyncCalls::bytes() const {
  return calls_.size() * (bytes_per_element_ + sizeof(AsyncCall) + (2 * detail::kNodeOverhead));
}

Batch AsyncCalls::copy_elements() const {
  Batch elements(logic_.input_type());
  elements.values.reserve(calls_.size());
  for (const auto& [number, call] : calls_) append_element(call, elements);
  return elements;
}

}  // namespace millrace::stage
