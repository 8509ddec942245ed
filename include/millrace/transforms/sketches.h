#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/distinct_sketch.h"
#include "millrace/transforms/frequency_sketch.h"
#include "millrace/transforms/quantile_sketch.h"
#include "millrace/transforms/statistics.h"

// Sketches answer in bounded memory what would otherwise take a copy of the input. Each is a CombineFn, for `Combine`
// and `CombiningState`, and has transforms that infer its type.
namespace millrace {

/// The accuracy of `ApproximateDistinct`.
struct DistinctOptions {
  /// As a share of the true count. About 95% of estimates are within twice this, and 99.7% within three times.
  double standard_error = 0.01;
};

/// The accuracy of `ApproximateQuantiles`.
struct QuantileOptions {
  /// As a share of the inputs. 99% of answers have a rank that is within this of the one that was asked for.
  double rank_error = 0.005;
};

/// The accuracy of `FrequentItems`.
struct FrequentItemsOptions {
  /// As a share of the inputs. An item's lower and upper counts never differ by more.
  double count_error = 0.001;
};

/// Estimates the number of distinct values. Throws `std::invalid_argument` for an error that is out of range.
template <class T>
class ApproximateDistinctFn {
 public:
  ApproximateDistinctFn(DistinctOptions options = {})
      : precision_(detail::DistinctSketch::precision_for(options.standard_error)) {}

  static detail::DistinctSketch create_accumulator() { return {}; }

  /// The stable hash of some values, such as an empty optional, is not well mixed until it is hashed again.
  void add_input(detail::DistinctSketch& sketch, const T& value) const {
    sketch.add(detail::hash_integer(detail::hash_value(value)), precision_);
  }
  void merge(detail::DistinctSketch& sketch, const detail::DistinctSketch& other) const {
    sketch.merge(other, precision_);
  }
  static std::int64_t extract_output(const detail::DistinctSketch& sketch) { return sketch.estimate(); }

 private:
  static_assert(detail::require_key<T>());
  unsigned precision_;
};

/// Gives one of the inputs for each of `fractions`: the least for 0, the median for 0.5, and the greatest for 1. NaN
/// comes after every number. Throws `std::invalid_argument` for a fraction or an error that is out of range.
template <class T, class Less = detail::NaturalOrder>
class ApproximateQuantilesFn {
 public:
  static constexpr bool kNeedsInput = true;
  using Sketch = detail::QuantileSketch<T>;

  explicit ApproximateQuantilesFn(std::vector<double> fractions, QuantileOptions options = {}, Less less = {})
      : fractions_(detail::checked_fractions(std::move(fractions))),
        width_(detail::quantile_width_for(options.rank_error)),
        less_(std::move(less)) {}

  static Sketch create_accumulator() { return {}; }
  void add_input(Sketch& sketch, const T& value) { sketch.add(value, width_, less_); }
  void merge(Sketch& sketch, Sketch&& other) { sketch.merge(std::move(other), width_, less_); }
  std::vector<T> extract_output(Sketch&& sketch) { return sketch.quantiles(fractions_, less_); }

 private:
  std::vector<double> fractions_;
  std::size_t width_;
  Less less_;
};

/// Gives up to `count` of the most frequent values, the most frequent first. Throws `std::invalid_argument` for a count
/// or an error that is out of range.
template <class T>
class FrequentItemsFn {
 public:
  using Sketch = detail::FrequencySketch<T>;

  explicit FrequentItemsFn(std::size_t count, FrequentItemsOptions options = {})
      : count_(count), width_(detail::frequency_width_for(count, options.count_error)) {}

  static Sketch create_accumulator() { return {}; }
  void add_input(Sketch& sketch, const T& value) const { sketch.add(value, width_); }
  void merge(Sketch& sketch, const Sketch& other) const { sketch.merge(other, width_); }
  std::vector<FrequentItem<T>> extract_output(const Sketch& sketch) const { return sketch.top(count_); }

 private:
  static_assert(detail::require_key<T>());
  std::size_t count_;
  std::size_t width_;
};

namespace detail {

/// Stands for a sketch's CombineFn, and gives the transforms that use it. `make` builds it for the input's type.
template <class Make>
struct SketchStep {
  auto globally() const { return CombineGlobally(kind, line, ForInput{*this}); }
  auto per_key() const { return combine_per_key(kind, line, ForInput{*this}); }
  template <class Get>
  auto of(Get field) const {
    return FieldAggregate{kind, std::move(field), ForInput{*this}};
  }

  template <class T>
  auto operator()(std::type_identity<T> type) const {
    try {
      return make(type);
    } catch (const std::invalid_argument& error) {
      throw PipelineError({.step = std::string(kind), .source_line = to_string(line), .cause = error.what()});
    }
  }

  std::string_view kind;
  SourceLine line;
  Make make;
};

template <class Make>
SketchStep(std::string_view, SourceLine, Make) -> SketchStep<Make>;

inline auto distinct_step(DistinctOptions options, SourceLine line) {
  const auto make = [options]<class T>(std::type_identity<T>) {
    if constexpr (require_key<T>()) return ApproximateDistinctFn<T>(options);
    else return Rejected{};
  };
  return SketchStep{"ApproximateDistinct", line, make};
}

template <class Less>
auto quantiles_step(std::vector<double> fractions, QuantileOptions options, Less less, SourceLine line) {
  const auto make = [fractions = std::move(fractions), options,
                     less = std::move(less)]<class T>(std::type_identity<T>) {
    if constexpr (require_order<T, Less>()) return ApproximateQuantilesFn<T, Less>(fractions, options, less);
    else return Rejected{};
  };
  return SketchStep{"ApproximateQuantiles", line, make};
}

inline auto frequent_items_step(std::size_t count, FrequentItemsOptions options, SourceLine line) {
  const auto make = [count, options]<class T>(std::type_identity<T>) {
    if constexpr (require_key<T>()) return FrequentItemsFn<T>(count, options);
    else return Rejected{};
  };
  return SketchStep{"FrequentItems", line, make};
}

}  // namespace detail

/// Estimates the number of distinct values. The result is a `std::int64_t`.
struct ApproximateDistinct {
  static auto globally(DistinctOptions options = {}, SourceLine line = SourceLine::current()) {
    return detail::distinct_step(options, line).globally();
  }
  static auto per_key(DistinctOptions options = {}, SourceLine line = SourceLine::current()) {
    return detail::distinct_step(options, line).per_key();
  }
  template <class Get>
  static auto of(Get field, DistinctOptions options = {}, SourceLine line = SourceLine::current()) {
    return detail::distinct_step(options, line).of(std::move(field));
  }
};

/// Estimates quantiles, such as the median. The result is a `std::vector` with a value for each fraction. Like `Min`
/// and `Max`, it has no result for no values.
struct ApproximateQuantiles {
  template <class Less = detail::NaturalOrder>
  static auto globally(std::vector<double> fractions, QuantileOptions options = {}, Less less = {},
                       SourceLine line = SourceLine::current()) {
    return detail::quantiles_step(std::move(fractions), options, std::move(less), line).globally();
  }
  template <class Less = detail::NaturalOrder>
  static auto per_key(std::vector<double> fractions, QuantileOptions options = {}, Less less = {},
                      SourceLine line = SourceLine::current()) {
    return detail::quantiles_step(std::move(fractions), options, std::move(less), line).per_key();
  }
  template <class Get, class Less = detail::NaturalOrder>
  static auto of(Get field, std::vector<double> fractions, QuantileOptions options = {}, Less less = {},
                 SourceLine line = SourceLine::current()) {
    return detail::quantiles_step(std::move(fractions), options, std::move(less), line).of(std::move(field));
  }
};

/// Finds the most frequent values. The result is a `std::vector` of up to `count` of `FrequentItem`.
struct FrequentItems {
  static auto globally(std::size_t count, FrequentItemsOptions options = {}, SourceLine line = SourceLine::current()) {
    return detail::frequent_items_step(count, options, line).globally();
  }
  static auto per_key(std::size_t count, FrequentItemsOptions options = {}, SourceLine line = SourceLine::current()) {
    return detail::frequent_items_step(count, options, line).per_key();
  }
  template <class Get>
  static auto of(Get field, std::size_t count, FrequentItemsOptions options = {},
                 SourceLine line = SourceLine::current()) {
    return detail::frequent_items_step(count, options, line).of(std::move(field));
  }
};

}  // namespace millrace
