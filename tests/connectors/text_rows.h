#pragma once

#include <gmock/gmock.h>
#include <millrace/formats.h>

#include <optional>
#include <string>

#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {

struct Person {
  std::string user;
  std::string country;
};

struct Order {
  std::chrono::sys_days date;
  std::string item;
  Number count = 0;
  double price = 0;
};

struct Sparse {
  std::optional<std::string> region;
  std::optional<double> price;
};

/// What a file gave, each part in sorted order.
struct Outcome {
  Strings rows;  ///< As compact JSON.
  Strings failures;
};

template <class T>
Outcome outcome_of(const ReadRows<T>& read) {
  Pipeline p({.workers = 2});
  const auto [good, bad] = p | read.with_failures();
  const auto rows = good | Map([](const T& row) { return to_json(row); }) | Collect();
  const auto failures = bad | Map([](const Failure<BadInput>& each) { return each.element.cause; }) | Collect();
  auto result = p.run();
  return {sorted(result.get(rows)), sorted(result.get(failures))};
}

inline void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << ::testing::PrintToString(outcome.rows) << " and failures " << ::testing::PrintToString(outcome.failures);
}

/// These rows in any order, and no failure.
template <class... Rows>
auto Gives(const Rows&... rows) {
  return ::testing::AllOf(::testing::Field(&Outcome::rows, ::testing::UnorderedElementsAre(to_json(rows)...)),
                          ::testing::Field(&Outcome::failures, ::testing::IsEmpty()));
}

/// So many rows, and one failure that mentions all the parts.
template <class... Parts>
auto FailsOnce(std::size_t rows, const Parts&... parts) {
  return ::testing::AllOf(::testing::Field(&Outcome::rows, ::testing::SizeIs(rows)),
                          ::testing::Field(&Outcome::failures, ::testing::ElementsAre(Mentions(parts...))));
}

inline std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += text;
  return all;
}

inline constexpr std::chrono::sys_days kJanuary5 = std::chrono::year(2026) / 1 / 5;

}  // namespace millrace::test
