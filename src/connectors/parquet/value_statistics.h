#pragma once

#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>

#include "connectors/parquet/plain_values.h"

namespace millrace::formats {

/// A longer bound is left out, so that a footer stays small.
inline constexpr std::size_t kLongestStatistic = 64;

/// The least and the greatest of some values, and a count of nulls. As Parquet asks, a NaN is neither.
template <class Value>
class ValueStatistics {
 public:
  ValueStatistics() = default;

  ValueStatistics(std::span<const Value> values, std::size_t nulls) : nulls_(nulls) {
    if constexpr (std::is_floating_point_v<Value>) {
      while (!values.empty() && std::isnan(values.front())) values = values.subspan(1);
    }
    if (values.empty()) return;
    Value least = values.front();
    Value most = least;
    if constexpr (kIsText<Value>) {
      widen_to_texts(values, least, most);
    } else {
      for (const Value value : values) {
        least = value < least ? value : least;
        most = value > most ? value : most;
      }
    }
    has_bounds_ = true;
    least_ = least;
    most_ = most;
  }

  void add(const ValueStatistics& other) {
    nulls_ += other.nulls_;
    if (!other.has_bounds_) return;
    if (!has_bounds_ || other.least_ < least_) least_ = other.least_;
    if (!has_bounds_ || other.most_ > most_) most_ = other.most_;
    has_bounds_ = true;
  }

  parquet::EncodedStatistics encode(std::size_t rows) const {
    parquet::EncodedStatistics encoded;
    encoded.set_null_count(static_cast<std::int64_t>(nulls_));
    encoded.all_null_value = nulls_ == rows;
    if (!has_bounds_) return encoded;
    if constexpr (std::is_floating_point_v<Value>) {
      // The two zeros are equal, so the values may include either.
      encoded.set_min(encode_bound(least_ == 0 ? -Value{0} : least_)).set_max(encode_bound(most_ == 0 ? 0 : most_));
    } else {
      encoded.set_min(encode_bound(least_)).set_max(encode_bound(most_));
    }
    encoded.is_min_value_exact = true;
    encoded.is_max_value_exact = true;
    encoded.ApplyStatSizeLimits(kLongestStatistic);
    return encoded;
  }

 private:
  using Bound = std::conditional_t<kIsText<Value>, std::string, Value>;

  /// The first 16 bytes of most texts show that they lie between the bounds, which spares two calls for each.
  static void widen_to_texts(std::span<const std::string_view> texts, std::string_view& least, std::string_view& most) {
    const auto start_of = [](std::string_view text) {
      const auto [first, second] = first_words(text);
      __extension__ using Start = unsigned __int128;
      return (Start{__builtin_bswap64(first)} << 64U) | __builtin_bswap64(second);
    };
    auto least_start = start_of(least);
    auto most_start = least_start;
    for (const std::string_view text : texts) {
      const auto start = start_of(text);
      if (start <= least_start && text < least) {
        least = text;
        least_start = start;
      }
      if (start >= most_start && text > most) {
        most = text;
        most_start = start;
      }
    }
  }

  static std::string encode_bound(const Bound& bound) {
    if constexpr (kIsText<Value>) {
      return bound;
    } else {
      Encoder out;
      put_plain(std::span(&bound, 1), out);
      return std::string(out.bytes());
    }
  }

  std::size_t nulls_ = 0;
  bool has_bounds_ = false;
  Bound least_{};
  Bound most_{};
};

}  // namespace millrace::formats
