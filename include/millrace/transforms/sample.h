#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/top.h"

namespace millrace {
namespace detail {

/// Draws a number from a generator that belongs to this thread.
std::uint64_t random_number();

/// Draws a lot for each value and keeps the lowest, which makes merged samples uniform too.
template <class T>
struct SampleFn {
  using Drawn = KV<std::uint64_t, T>;

  struct ByLot {
    bool operator()(const auto& a, const Drawn& b) const { return a.key < b.key; }
  };

  static std::vector<Drawn> create_accumulator() { return {}; }

  void add_input(std::vector<Drawn>& sample, const T& input) {
    const KV<std::uint64_t, Unit> lot{random_number(), {}};
    if (lowest.admits(sample, lot)) lowest.add_input(sample, {lot.key, input});
  }

  void merge(std::vector<Drawn>& sample, const std::vector<Drawn>& other) { lowest.merge(sample, other); }

  static std::vector<T> extract_output(std::vector<Drawn>&& sample) {
    std::vector<T> values;
    values.reserve(sample.size());
    for (Drawn& drawn : sample) values.push_back(std::move(drawn.value));
    return values;
  }

  FirstFn<Drawn, ByLot> lowest;
};

inline auto sampling(std::size_t count) {
  return ForInput{[count]<class T>(std::type_identity<T>) { return SampleFn<T>{{count, {}}}; }};
}

}  // namespace detail

/// At most `count` values, drawn uniformly and without replacement. Each run draws anew.
struct Sample {
  /// Emits the sample as one `std::vector`.
  static auto fixed_size_globally(std::size_t count, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Sample", line, detail::sampling(count));
  }

  /// Emits each key with a sample of its values.
  static auto fixed_size_per_key(std::size_t count, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Sample", line, detail::sampling(count));
  }

  /// Emits the sampled values as elements of their own.
  static auto any(std::size_t count, SourceLine line = SourceLine::current()) {
    return detail::Composite("Sample", line, [count]<class T>(const PCollection<T>& input) {
      return input | fixed_size_globally(count).without_defaults() |
             FlatMap([](std::vector<T> values) { return values; });
    });
  }
};

}  // namespace millrace
