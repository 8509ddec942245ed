#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "millrace/base/retry.h"
#include "millrace/stage/async_operator.h"

namespace millrace::stage {

/// One element's call, from its arrival until its result is emitted.
struct AsyncCall {
  const void* element() const { return batch->values.at(row); }

  // These never change. A blocking attempt shares the batch, since it may outlast the call.
  std::uint64_t number = 0;
  std::shared_ptr<const Batch> batch{};
  std::size_t row = 0;
  std::uint64_t key_hash = 0;

  // The dispatcher has these to itself until it reports the call as answered.
  std::optional<Answer> answer{};
  std::optional<Backoff> backoff{};
  AsyncCall* next_of_key = nullptr;
  bool is_first_of_key = true;
};

}  // namespace millrace::stage
