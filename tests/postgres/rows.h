// The structs of the test jobs. database_trials.py has their tables.
#pragma once

#include <millrace/postgres.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trials {

namespace mr = millrace;

using Microtime = std::chrono::sys_time<std::chrono::microseconds>;

struct Item {
  std::int64_t id = 0;
  std::int64_t version = 0;
  std::string note;
};

struct Everything {
  std::int64_t id = 0;
  std::optional<bool> flag;
  std::optional<std::int16_t> small;
  std::optional<std::uint64_t> huge;
  std::optional<float> single;
  std::optional<double> number;
  std::optional<mr::Decimal> amount;
  std::optional<std::string> text;
  std::optional<mr::Bytes> data;
  std::optional<mr::RawJson> document;
  std::optional<Microtime> zoned;
  std::optional<Microtime> plain;
  std::optional<std::chrono::sys_days> day;
  std::optional<std::chrono::microseconds> span;
  std::optional<std::string> token;
  std::optional<std::vector<std::optional<std::string>>> words;
  std::optional<std::vector<mr::Bytes>> blobs;
  std::optional<std::vector<std::int32_t>> counts;
};

}  // namespace trials
