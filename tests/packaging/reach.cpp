// Reaches one kind of thing that needs certificates or time zones, and prints what it finds there.
#include <millrace/formats.h>
#include <millrace/http.h>
#include <millrace/io/text_io.h>
#include <millrace/kafka.h>
#include <millrace/postgres.h>
#include <millrace/sdk/run_main.h>
#include <millrace/transforms/map.h>

#include <chrono>
#include <string>

namespace mr = millrace;

namespace {

struct Options {
  std::string kind;
  std::string address;

  void declare(mr::Flags& flags) {
    flags.add("kind", kind, "http, text, kafka, postgres, parquet or chrono").required();
    flags.add("address", address, "Where it is").required();
  }
};

struct Dated {
  std::chrono::sys_days day;
};

std::string days_since_1970(const Dated& row) { return std::to_string(row.day.time_since_epoch().count()); }

void build(mr::Pipeline& p, const Options& options) {
  const auto print = mr::TextIO::write("-");
  if (options.kind == "http") {
    fmt::print("{}\n", mr::http::Client().send({.url = options.address}).body);
  } else if (options.kind == "text") {
    p | mr::TextIO::read(options.address) | print;
  } else if (options.kind == "kafka") {
    const mr::kafka::Cluster cluster{.brokers = options.address, .settings = {{"security.protocol", "SSL"}}};
    p | mr::KafkaIO::read({.cluster = cluster, .topics = {"topic"}});
  } else if (options.kind == "postgres") {
    p | mr::PostgresIO::query<Dated>(options.address, "SELECT date '1970-01-08' AS day") | mr::Map(days_since_1970) |
        print;
  } else if (options.kind == "parquet") {
    p | mr::ParquetIO::read<Dated>(options.address) | mr::Map(days_since_1970) | print;
  } else {
    fmt::print("{}\n", std::chrono::locate_zone(options.address)->get_info(std::chrono::sys_seconds()).offset.count());
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
