// Jobs that parse text and sum it up.
#include <cstdint>
#include <string>

#include "job.h"

namespace batch {
namespace {

namespace parse_logs {

using PathStatus = mr::KV<std::string, std::string>;

struct Hits {
  std::string path;
  int status = 0;
  std::int64_t hits = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::TextIO::read(paths.table("access.log")))
      .apply(mr::Regex::find_kv(R"re("[A-Z]+ (\S+) HTTP/[0-9.]+" ([0-9]{3}) )re", 1, 2))
      .apply(mr::Count::per_element())
      .apply(mr::Map([](const mr::KV<PathStatus, std::int64_t>& count) {
        return Hits{count.key.key, std::stoi(count.key.value), count.value};
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace parse_logs

namespace small_files {

struct Reading {
  std::string sensor;
  double temperature = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::CsvIO::read<Reading>(paths.table("readings/*.csv")))
      .apply(mr::Map([](const Reading& reading) { return mr::KV{reading.sensor, reading.temperature}; }))
      .apply(mr::Mean::per_key())
      .apply(mr::Map([](const mr::KV<std::string, double>& mean) { return Reading{mean.key, mean.value}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace small_files

const Job kParseLogs("parse_logs", parse_logs::build);
const Job kSmallFiles("small_files", small_files::build);

}  // namespace
}  // namespace batch
