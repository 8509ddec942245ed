#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/statistics.h"

namespace millrace {
namespace detail {

/// Keeps the first `count` values in the order of `less`, as a heap with the last of them on top.
template <class T, class Less>
struct FirstFn {
  static std::vector<T> create_accumulator() { return {}; }

  bool admits(const std::vector<T>& heap, const auto& candidate) {
    return heap.size() < count || (count != 0 && std::invoke(less, candidate, heap.front()));
  }

  void add_input(std::vector<T>& heap, const T& input) {
    if (!admits(heap, input)) return;
    if (heap.empty() || heap.size() < count) {
      heap.push_back(input);
    } else {
      std::pop_heap(heap.begin(), heap.end(), std::ref(less));
      heap.pop_back();
      heap.push_back(input);
    }
    std::push_heap(heap.begin(), heap.end(), std::ref(less));
  }

  void merge(std::vector<T>& heap, const std::vector<T>& other) {
    for (const T& value : other) add_input(heap, value);
  }

  std::vector<T> extract_output(std::vector<T>&& heap) {
    std::sort_heap(heap.begin(), heap.end(), std::ref(less));
    return std::move(heap);
  }

  std::size_t count;
  Less less;
};

template <class Less>
auto first_by(std::size_t count, Less less) {
  return ForInput{[count, less = std::move(less)]<class T>(std::type_identity<T>) {
    if constexpr (require_order<T, Less>()) return FirstFn<T, Less>{count, less};
    else return Rejected{};
  }};
}

}  // namespace detail

/// A `std::vector` of at most `count` values, the most extreme first. `less` orders them.
struct Top {
  template <class Less = detail::NaturalOrder>
  static auto largest(std::size_t count, Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Top", line, detail::first_by(count, detail::Reversed<Less>{std::move(less)}));
  }
  template <class Less = detail::NaturalOrder>
  static auto smallest(std::size_t count, Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Top", line, detail::first_by(count, std::move(less)));
  }
  template <class Less = detail::NaturalOrder>
  static auto largest_per_key(std::size_t count, Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Top", line, detail::first_by(count, detail::Reversed<Less>{std::move(less)}));
  }
  template <class Less = detail::NaturalOrder>
  static auto smallest_per_key(std::size_t count, Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Top", line, detail::first_by(count, std::move(less)));
  }
};

}  // namespace millrace
