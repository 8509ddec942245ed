#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/transforms/combine.h"

namespace millrace {
namespace detail {

struct CountFn {
  static std::int64_t create_accumulator() { return 0; }
  static void add_input(std::int64_t& count, const auto&) { ++count; }
  static void merge(std::int64_t& count, std::int64_t other) { count += other; }
  static std::int64_t extract_output(std::int64_t count) { return count; }
};

struct CountTrueFn : CountFn {
  static void add_input(std::int64_t& count, bool input) { count += input ? 1 : 0; }
};

struct PresenceFn {
  static Unit create_accumulator() { return {}; }
  static void add_input(Unit&, Unit) {}
  static void merge(Unit&, Unit) {}
  static Unit extract_output(Unit) { return {}; }
};

/// Panes are counted for each key, so a value's first is the one in which it first came.
template <class T>
struct KeyOfFirstPane {
  static void process(KV<T, Unit>&& pair, const Pane& pane, Output<T>& out) {
    if (pane.is_first) out.emit(std::move(pair.key));
  }
};

}  // namespace detail

/// Counts elements, or each key's values. Counts are `std::int64_t`.
struct Count {
  /// Counts the elements.
  static auto globally(SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Count", line, detail::CountFn{});
  }

  /// Takes `KV<K, V>`, and emits each key with the number of its values.
  static auto per_key(SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Count", line, detail::CountFn{});
  }

  /// A part of an `Aggregate`, which counts the elements.
  static auto all() {
    return detail::FieldAggregate{"Count", [](const auto&) { return Unit{}; }, detail::CountFn{}};
  }

  /// One that counts those whose field is true, or is an optional that has a value.
  template <class Get>
  static auto of(Get field) {
    const auto counts = [field = std::move(field)](const auto& element) {
      using Taken = std::remove_cvref_t<decltype(std::invoke(field, element))>;
      static_assert(std::is_same_v<Taken, bool> || detail::kIsInstanceOf<Taken, std::optional>,
                    "Count::of needs a bool or a std::optional. To count every element, use Count::all().");
      return static_cast<bool>(std::invoke(field, element));
    };
    return detail::FieldAggregate{"CountOf", counts, detail::CountTrueFn{}};
  }

  /// Pairs each distinct element with how often it occurs.
  static auto per_element(SourceLine line = SourceLine::current()) {
    return detail::Composite("Count", line, []<class T>(const PCollection<T>& input) {
      if constexpr (detail::require_key<T>()) return detail::add_combine<detail::ByElement>(input, detail::CountFn{});
      else return detail::Rejected{};
    });
  }
};

/// Emits each distinct element once in each window, however many panes that has.
inline auto Distinct(SourceLine line = SourceLine::current()) {
  return detail::Composite("Distinct", line, []<class T>(const PCollection<T>& input) {
    if constexpr (detail::require_key<T>()) {
      const auto present = detail::add_combine<detail::ByElement>(input, detail::PresenceFn{});
      if (!input.windowing().has_several_panes(input.is_unbounded())) return present | Keys();
      return present | named("FirstPane", ParDo(detail::KeyOfFirstPane<T>{}));
    } else {
      return detail::Rejected{};
    }
  });
}

}  // namespace millrace
