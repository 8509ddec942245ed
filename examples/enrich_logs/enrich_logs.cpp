// Joins JSON logs to a CSV table of users, scores them in batches with a model that is loaded once, and writes Parquet
// in a folder for each day. Lines that are no log entry go to a file of their own.
//
//   logs:   {"@timestamp": "2026-01-31T12:00:00Z", "user": "ada", "path": "/cart", "status": 500, "millis": 80}
//   users:  user,country,plan
//   model:  {"bias": -3, "millis": 0.002, "is_error": 2, "is_known": -0.5}
#include <millrace/formats.h>
#include <millrace/millrace.h>

#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mr = millrace;

namespace {

struct Options {
  std::string logs;
  std::string users;
  std::string model;
  std::string output;
  mr::CsvReadOptions csv;
  std::optional<std::string> users_encoding;

  void declare(mr::Flags& flags) {
    flags.add("logs", logs, "Pattern of JSON files, which may be compressed").required();
    flags.add("users", users, "Pattern of CSV files").required();
    flags.add("model", model, "A JSON file of weights; by default, built-in ones");
    flags.add("output", output, "Output folder").required();
    csv.declare(flags);
    flags.add("users_encoding", users_encoding, "Of the users, if --encoding is only that of the logs");
  }
};

struct Log {
  mr::Timestamp time;
  std::string user;
  std::string path;
  int status = 0;
  double millis = 0;

  static void describe(mr::Schema<Log>& schema) { schema[&Log::time].named("@timestamp"); }
};

struct User {
  std::string user;
  std::string country;
  std::string plan;
};

struct Enriched {
  mr::Timestamp time;
  std::string user;
  std::string path;
  int status = 0;
  double millis = 0;
  std::optional<std::string> country;
  std::optional<std::string> plan;
  double score = 0;
};

/// A logistic model stands in for one that is slow to load, and quicker in bulk.
struct Model {
  double bias = -3;
  double millis = 0.002;
  double is_error = 2;
  double is_known = -0.5;

  std::vector<Enriched> score(std::vector<Enriched> batch) const {
    for (Enriched& log : batch) {
      const double sum = bias + millis * log.millis + (log.status >= 500 ? is_error : 0) + (log.plan ? is_known : 0);
      log.score = 1 / (1 + std::exp(-sum));
    }
    return batch;
  }
};

Model load_model(const std::string& path) { return path.empty() ? Model() : mr::from_json<Model>(mr::read_file(path)); }

Enriched enrich(Log log, const mr::MapView<std::string, User>& users) {
  const std::optional<User> user = users.find(log.user);
  return {log.time,
          std::move(log.user),
          std::move(log.path),
          log.status,
          log.millis,
          user ? std::optional(user->country) : std::nullopt,
          user ? std::optional(user->plan) : std::nullopt};
}

std::chrono::sys_days day_of(const Enriched& log) { return std::chrono::floor<std::chrono::days>(log.time); }

void build(mr::Pipeline& p, const Options& options) {
  const std::string folder = options.output + (options.output.ends_with('/') ? "" : "/");
  const mr::Shared model([path = options.model] { return load_model(path); });
  const mr::JsonReadOptions json{options.csv.date_order, options.csv.decimal_mark, options.csv.encoding};
  mr::CsvReadOptions csv = options.csv;
  csv.encoding = options.users_encoding.value_or(csv.encoding);
  const auto users = p | mr::CsvIO::read<User>(options.users, csv) |
                     mr::Map([](const User& user) { return mr::KV{user.user, user}; }) | mr::AsMap();
  const auto [logs, failures] = p | mr::JsonIO::read<Log>(options.logs, json).with_failures();

  logs.apply("Enrich", mr::Map(enrich).with_side_inputs(users))
      .apply("Batch", mr::BatchElements(256))
      .apply("Score", mr::FlatMap([model](std::vector<Enriched> batch) { return model->score(std::move(batch)); }))
      .apply("Write", mr::ParquetIO::write(folder).partitioned_by("day", day_of));

  failures | mr::FileIO::write(folder + "rejected", &mr::Failure<mr::BadInput>::message)
                 .with_num_shards(1)
                 .with_suffix(".txt");
  failures | mr::Count::globally() | mr::ParDo([folder](std::int64_t count) {
    if (count > 0)
      mr::log(mr::LogLevel::kWarning, fmt::format("{} lines or files were rejected; see {}rejected-*", count, folder));
  });
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
