#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "millrace/metrics/metrics.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"
#include "millrace/transforms/window.h"

namespace millrace {
namespace detail {

/// How a collection differs from what was expected, as printed elements.
struct Difference {
  std::size_t expected_count = 0;
  std::size_t actual_count = 0;
  std::vector<std::string> missing{};
  std::vector<std::string> unexpected{};

  void throw_unless_empty() const;
};

/// Elements are equal if their fields are. An `Iterable` or unordered container within one may be in any order.
template <class T>
Difference difference(const std::vector<T>& expected, const std::vector<T>& actual) {
  Difference result{.expected_count = expected.size(), .actual_count = actual.size()};
  std::unordered_multimap<std::uint64_t, std::size_t> unmatched;
  for (std::size_t i = 0; i < expected.size(); ++i) unmatched.emplace(hash_value<T>(expected[i]), i);
  for (const T& element : actual) {
    const auto [first, end] = unmatched.equal_range(hash_value(element));
    const auto is_equal = [&](const auto& each) { return values_equal<T>(expected[each.second], element); };
    if (const auto match = std::find_if(first, end, is_equal); match != end) {
      unmatched.erase(match);
    } else {
      result.unexpected.push_back(printed(element));
    }
  }
  for (const auto& [hash, index] : unmatched) result.missing.push_back(printed<T>(expected[index]));
  return result;
}

[[noreturn]] void throw_unsatisfied(const std::string& contents);

/// `TestPipeline` finds assertions by their step's name, and learns from a counter that they passed.
inline constexpr const char* kAssertionStepName = "CheckAssertion";
void note_assertion_passed();

/// Throws for the first assertion in the graph that has not passed.
void require_assertions_passed(const graph::Graph& graph, const MetricResults& metrics);

}  // namespace detail

/// The checks on one collection, over all its windows and panes unless some are chosen. A failed check fails the job.
template <class T>
class PCollectionAssert {
 public:
  PCollectionAssert(PCollection<T> collection, SourceLine line) : collection_(std::move(collection)), line_(line) {}

  [[nodiscard]] PCollectionAssert in_window(const Window& window) const {
    return only(window, [](const Pane&) { return true; });
  }
  [[nodiscard]] PCollectionAssert in_early_panes(const Window& window) const {
    return only(window, is<Pane::Timing::kEarly>);
  }
  [[nodiscard]] PCollectionAssert in_on_time_pane(const Window& window) const {
    return only(window, is<Pane::Timing::kOnTime>);
  }
  [[nodiscard]] PCollectionAssert in_late_panes(const Window& window) const {
    return only(window, is<Pane::Timing::kLate>);
  }
  [[nodiscard]] PCollectionAssert in_final_pane(const Window& window) const {
    return only(window, [](const Pane& pane) { return pane.is_last; });
  }

  /// The panes numbered `index` in that window, counting from 0.
  [[nodiscard]] PCollectionAssert in_pane(const Window& window, std::int64_t index) const {
    return only(window, [index](const Pane& pane) { return pane.index == index; });
  }

  /// Asserts that the collection has exactly these elements, each as often as it is listed.
  const PCollectionAssert& contains_in_any_order(std::vector<T> expected) const {
    return check([expected = std::move(expected)](const std::vector<T>& actual) {
      detail::difference(expected, actual).throw_unless_empty();
    });
  }

  const PCollectionAssert& contains_in_any_order(std::initializer_list<T> expected) const {
    return contains_in_any_order(std::vector<T>(expected));
  }

  /// Asserts that the collection has exactly one element, which is `expected`.
  const PCollectionAssert& is_singleton(T expected) const { return contains_in_any_order({std::move(expected)}); }

  const PCollectionAssert& is_empty() const {
    return check([](const std::vector<T>& actual) {
      detail::Difference difference{.actual_count = actual.size()};
      for (const T& element : actual) difference.unexpected.push_back(detail::printed(element));
      difference.throw_unless_empty();
    });
  }

  /// `predicate` takes all the elements, as a `const std::vector<T>&`. It fails by returning false, or by throwing.
  template <class Predicate>
  const PCollectionAssert& satisfies(Predicate predicate) const {
    return check([predicate = std::move(predicate)](const std::vector<T>& actual) mutable {
      if constexpr (std::is_void_v<std::invoke_result_t<Predicate&, const std::vector<T>&>>) {
        std::invoke(predicate, actual);
      } else if (!std::invoke(predicate, actual)) {
        detail::throw_unsatisfied(detail::printed(actual));
      }
    });
  }

 private:
  using Check = std::function<void(const std::vector<T>&)>;

  template <Pane::Timing Timing>
  static bool is(const Pane& pane) {
    return pane.timing == Timing;
  }

  PCollectionAssert only(const Window& chosen, const std::function<bool(const Pane&)>& keeps) const {
    const auto filter = [chosen, keeps](const T&, const Window& window, const Pane& pane) {
      return window == chosen && keeps(pane);
    };
    return {collection_ | Filter(filter, line_), line_};
  }

  /// The check hangs off an impulse, so it runs even if the collection is empty.
  const PCollectionAssert& check(Check verify) const {
    collection_ | detail::Composite("PAssert", line_, [&verify](const PCollection<T>& input) {
      const auto contents = input | WindowInto(GlobalWindows()).triggering(Never()).discarding() | AsList();
      const auto run = [verify](const Bytes&, const std::vector<T>& actual) {
        verify(actual);
        detail::note_assertion_passed();
      };
      return input.pipeline() | Impulse() | named(detail::kAssertionStepName, ParDo(run).with_side_inputs(contents));
    });
    return *this;
  }

  PCollection<T> collection_;
  SourceLine line_;
};

/// Asserts what a collection of a `TestPipeline` holds, as in `PAssert::that(words).is_empty()`.
struct PAssert {
  template <class T>
  [[nodiscard]] static PCollectionAssert<T> that(const PCollection<T>& collection,
                                                 SourceLine line = SourceLine::current()) {
    return {collection, line};
  }
};

}  // namespace millrace
