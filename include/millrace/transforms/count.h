#pragma once

#include <cstdint>

#include "millrace/transforms/combine.h"

namespace millrace {
namespace detail {

struct CountFn {
  static std::int64_t create_accumulator() { return 0; }
  static void add_input(std::int64_t& count, const auto&) { ++count; }
  static void merge(std::int64_t& count, std::int64_t other) { count += other; }
  static std::int64_t extract_output(std::int64_t count) { return count; }
};

struct PresenceFn {
  static Unit create_accumulator() { return {}; }
  static void add_input(Unit&, Unit) {}
  static void merge(Unit&, Unit) {}
  static Unit extract_output(Unit) { return {}; }
};

}  // namespace detail

/// Counts are `std::int64_t`.
struct Count {
  static auto globally(SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Count", line, detail::CountFn{});
  }

  static auto per_key(SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Count", line, detail::CountFn{});
  }

  /// Pairs each distinct element with how often it occurs.
  static auto per_element(SourceLine line = SourceLine::current()) {
    return detail::Composite("Count", line, []<class T>(const PCollection<T>& input) {
      if constexpr (detail::require_key<T>()) return detail::add_combine<detail::ByElement>(input, detail::CountFn{});
      else return detail::Rejected{};
    });
  }
};

/// Each distinct element once.
inline auto Distinct(SourceLine line = SourceLine::current()) {
  return detail::Composite("Distinct", line, []<class T>(const PCollection<T>& input) {
    if constexpr (detail::require_key<T>())
      return detail::add_combine<detail::ByElement>(input, detail::PresenceFn{}) | Keys();
    else return detail::Rejected{};
  });
}

}  // namespace millrace
