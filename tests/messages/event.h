#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "millrace/formats/schema.h"

namespace millrace::test {

struct Place {
  std::string city;
  std::optional<double> height;
};

struct Part {
  std::int64_t weight = 0;
  std::vector<Part> parts;
};

/// A field of every kind. events.py describes the same.
struct Event {
  std::int64_t id = 0;
  std::string name;
  std::optional<std::string> note;
  std::int32_t small_count = 0;
  std::uint64_t large_count = 0;
  double ratio = 0;
  float single = 0;
  bool flag = false;
  Bytes blob;
  Decimal amount;
  std::chrono::sys_days day;
  std::chrono::sys_time<std::chrono::microseconds> time;
  std::chrono::microseconds took{};
  std::string uuid;
  std::string color;
  std::int32_t level = 7;
  std::vector<std::string> tags;
  std::vector<std::int64_t> numbers;
  std::map<std::string, std::int64_t> counts;
  std::map<std::string, Place> places;
  std::optional<Place> home;
  std::optional<std::string> card;
  std::optional<std::int64_t> account;
  std::vector<Part> parts;

  static void describe(Schema<Event>& schema) {
    schema[&Event::amount].decimals(4);
    schema[&Event::level].or_default();
  }
};

}  // namespace millrace::test
