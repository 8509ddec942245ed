// Jobs that rewrite their rows in another format or layout.
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "job.h"

namespace batch {
namespace {

namespace csv_to_parquet {

struct Purchase {
  std::int64_t id = 0;
  std::chrono::sys_days day;
  std::string customer;
  std::string country;
  std::string product;
  std::int64_t quantity = 0;
  double price = 0;
  std::optional<std::string> note;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p | mr::CsvIO::read<Purchase>(paths.table("purchases.csv")) | mr::ParquetIO::write(paths.output);
}

}  // namespace csv_to_parquet

namespace json_to_csv {

struct Device {
  std::string os;
  std::int64_t version = 0;
};

struct Event {
  std::int64_t id = 0;
  mr::Timestamp time;
  std::string kind;
  std::string url;
  Device device;
  std::optional<double> amount;
};

struct FlatEvent {
  std::int64_t id = 0;
  mr::Timestamp time;
  std::string kind;
  std::string url;
  std::string os;
  std::int64_t version = 0;
  std::optional<double> amount;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto flatten = [](const Event& event) {
    return FlatEvent{event.id, event.time, event.kind, event.url, event.device.os, event.device.version, event.amount};
  };
  p | mr::JsonIO::read<Event>(paths.table("events.jsonl")) | mr::Map(flatten) | mr::CsvIO::write(paths.output);
}

}  // namespace json_to_csv

namespace many_folders {

struct Sale {
  std::int64_t id = 0;
  int store = 0;
  std::chrono::sys_days day;
  std::string product;
  double price = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p | mr::ParquetIO::read<Sale>(paths.table("sales.parquet")) |
      mr::ParquetIO::write(paths.output).partitioned_by("store", &Sale::store);
}

}  // namespace many_folders

const Job kCsvToParquet("csv_to_parquet", csv_to_parquet::build);
const Job kJsonToCsv("json_to_csv", json_to_csv::build);
const Job kManyFolders("many_folders", many_folders::build);

}  // namespace
}  // namespace batch
