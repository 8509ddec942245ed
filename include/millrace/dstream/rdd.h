#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "millrace/base/time.h"
#include "millrace/transforms/list_view.h"

namespace millrace {
namespace detail {

/// Whether the program can ask for a batch of `T` as one vector. Sources must know that before the first batch is
/// read, and so before any output has run. A member of a template is compiled only if it is used, so `collect` names
/// `kMarksCollected`, whose initialiser sets this as the program starts.
template <class T>
inline bool may_be_collected = false;

template <class T>
bool mark_collected() noexcept {
  may_be_collected<T> = true;
  return true;
}

template <class T>
inline const bool kMarksCollected = mark_collected<T>();

}  // namespace detail

/// One stream's elements in one batch, as `DStream::foreach_rdd` gives them. A large batch is on disk.
template <class T>
class Rdd {
 public:
  Rdd(Timestamp time, std::vector<T> elements) : time_(time), elements_(std::move(elements)) {}
  Rdd(Timestamp time, std::shared_ptr<const stage::StoredView> stored, std::in_place_t)
      : time_(time), stored_(std::move(stored)) {}

  /// The batch's end, which is a multiple of the stream's interval.
  Timestamp time() const { return time_; }

  std::int64_t count() const { return static_cast<std::int64_t>(size()); }
  bool is_empty() const { return size() == 0; }

  /// The whole batch in memory. If a program calls this, its sources are slowed as needed to keep batches small.
  const std::vector<T>& collect() const {
    [[maybe_unused]] const bool is_marked = detail::kMarksCollected<T>;
    if (!stored_) return elements_;
    const auto load = [this] { return detail::ValueSource<T>::load_whole(*stored_); };
    return *static_cast<const std::vector<T>*>(
        stored_->whole(load,
                       "a batch has outgrown its share of --memory_limit, but collect() and foreach_partition() read "
                       "it into memory. Use foreach() instead, which leaves it on disk"));
  }

  /// Copies up to `most` of the first elements.
  std::vector<T> take(std::size_t most) const {
    const std::size_t taken = std::min(most, size());
    if constexpr (HasCoder<T>) {
      if (stored_) return stage::decode_items<T>(stored_->values(), {0, taken});
    }
    return {elements_.begin(), elements_.begin() + static_cast<std::ptrdiff_t>(taken)};
  }

  /// In a batch on disk, an element lasts only until `fn` returns.
  template <class Fn>
  void foreach (Fn&& fn) const {
    if constexpr (HasCoder<T>) {
      if (stored_) stage::visit_items<T>(stored_->values(), {0, size()}, [&fn](const T& element) { fn(element); });
    }
    for (const T& element : elements_) fn(element);
  }

  /// A batch is one partition, a `const std::vector<T>&`, so one transaction can hold it. An empty batch has none.
  template <class Fn>
  void foreach_partition(Fn&& fn) const {
    if (!is_empty()) fn(collect());
  }

 private:
  std::size_t size() const { return stored_ ? stored_->values().size() : elements_.size(); }

  Timestamp time_;
  std::vector<T> elements_;
  std::shared_ptr<const stage::StoredView> stored_;  // It is null unless the batch is on disk.
};

}  // namespace millrace
