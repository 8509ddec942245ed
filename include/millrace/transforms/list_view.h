#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/coders/heap_size.h"
#include "millrace/stage/view_reader.h"

namespace millrace {
namespace detail {

[[noreturn]] void throw_missing_index(std::size_t index, std::size_t size);

/// Decodes a stored view's values. A type that has no coder is never stored, so nothing is asked of it.
template <class T>
struct ValueSource {
  using Items = std::vector<T>;
  static constexpr auto kKind = stage::ViewReader::PageKind::kValues;

  static stage::ViewReader::Page load_page(const stage::StoredView& view, std::size_t index) {
    stage::ViewReader::Page page;
    if constexpr (HasCoder<T>) {
      std::string bytes;
      page.range = view.values().read(view.values().page_of(index), bytes);
      auto items = std::make_shared<const Items>(stage::decode_items<T>(bytes, page.range.count));
      page.items.bytes = detail::heap_size(*items);
      page.items.object = std::move(items);
    }
    return page;
  }

  static std::shared_ptr<const void> load_whole(const stage::StoredView& view) {
    if constexpr (HasCoder<T>) {
      return std::make_shared<const Items>(stage::decode_items<T>(view.values(), {0, view.values().size()}));
    } else {
      return nullptr;
    }
  }
};

}  // namespace detail

/// The side input of `AsList`. It reads like a `const std::vector<T>`, but may be on disk. A reference from `[]`, `at`,
/// `front` or `back` lasts until the function returns, and one from an iterator while that points at it.
template <class T>
class ListView {
  using Source = detail::ValueSource<T>;

  /// Numbers are copied, so that a loop over their indexes holds nothing in memory.
  using Indexed = std::conditional_t<std::is_arithmetic_v<T>, T, const T&>;

 public:
  using value_type = T;
  using size_type = std::size_t;
  using iterator = stage::ViewIterator<Source>;
  using const_iterator = iterator;

  /// A function may take one of these in its place, and then has the whole list in memory.
  using Container = std::vector<T>;

  ListView() = default;
  explicit ListView(std::vector<T> elements) : resident_(std::move(elements)) {}
  explicit ListView(std::shared_ptr<const stage::StoredView> stored)
      : reader_(std::make_shared<stage::ViewReader>(std::move(stored))) {}

  std::size_t size() const { return reader_ ? reader_->view().values().size() : resident_.size(); }
  bool empty() const { return size() == 0; }

  iterator begin() const { return iterator_at(0); }
  iterator end() const { return iterator_at(size()); }
  iterator cbegin() const { return begin(); }
  iterator cend() const { return end(); }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }

  Indexed operator[](std::size_t index) const { return reader_ ? stored_at(index) : resident_[index]; }

  /// Throws `std::out_of_range` if there is no such element.
  Indexed at(std::size_t index) const {
    if (index >= size()) detail::throw_missing_index(index, size());
    return (*this)[index];
  }

  Indexed front() const { return at(0); }
  Indexed back() const { return at(size() - 1); }

  // Each of these reads a list that is on disk into memory, once for the process.
  operator const std::vector<T>&() const { return whole(); }
  operator std::span<const T>() const
    requires(!std::is_same_v<T, bool>)
  {
    return whole();
  }
  const T* data() const { return whole().data(); }

  friend bool operator==(const ListView& list, const std::vector<T>& other) { return std::ranges::equal(list, other); }

  /// The step calls this before each call of its function.
  void begin_view_call() const {
    if (reader_) reader_->begin_call();
  }

 private:
  iterator iterator_at(std::size_t index) const { return {&resident_, reader_.get(), index}; }

  Indexed stored_at(std::size_t index) const {
    if constexpr (std::is_arithmetic_v<T>) {
      const iterator place = iterator_at(index);
      return *place;
    } else {
      return *iterator_at(index);
    }
  }

  const std::vector<T>& whole() const {
    return reader_ ? *static_cast<const std::vector<T>*>(reader_->whole(&Source::load_whole)) : resident_;
  }

  std::vector<T> resident_;
  std::shared_ptr<stage::ViewReader> reader_;  // It is null unless the list is on disk.
};

}  // namespace millrace
