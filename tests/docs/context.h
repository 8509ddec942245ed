// The names that the manual's blocks use without declaring them. Nothing is linked, so nothing needs a definition.
#pragma once

#include <gtest/gtest.h>
#include <millrace/kinesis.h>
#include <millrace/millrace.h>
#include <millrace/testing.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mr = millrace;
using namespace std::chrono_literals;

// Any page.

struct Click {
  std::string user;
  std::int64_t cents = 0;
};
using Total = mr::KV<std::string, std::int64_t>;

extern int argc;
extern char** argv;
extern mr::Pipeline p;
extern mr::PCollection<std::string> lines, words;
extern mr::PCollection<Total> counts, cents_by_user;

// guide.md

struct Score {
  explicit Score(const std::string& model_path);
  Score(const Score&) = delete;
  void process(const std::string& word, mr::Output<double>& out);
};

struct Model {
  explicit Model(const std::string& model_path);
  double score(const std::string& word) const;
};

class Money {
 public:
  explicit Money(std::int64_t cents);
  std::int64_t cents() const;

 private:
  std::int64_t cents_;
};

std::int64_t row_count(const std::string& table);
std::string read_row(const std::string& table, std::int64_t row);

// streaming.md

extern Click click;
extern mr::Timestamp now;
std::vector<double> load_rates(mr::Timestamp time);

struct Feed {
  struct Entry {
    mr::Timestamp time;
    std::string text;
  };
  std::optional<Entry> peek(const std::string& name, std::int64_t position);
  mr::Signal readable;
};
Feed& feed();

// files.md

struct LogLine {
  mr::Timestamp time;
  std::string text;
};
extern mr::PCollection<LogLine> logs;
std::chrono::sys_days day_of(const LogLine& line);
mr::Timestamp time_of_line(std::string_view line);
std::string tenant_of(const std::string& line);

// kafka.md and kinesis.md

mr::KV<std::string, std::string> to_key_and_value(const Click& click);
std::string ask_vault();
mr::KV<std::string, mr::Bytes> to_key_and_data(const mr::kinesis::Record& record);

// transactional-sinks.md

struct Ledger {
  std::int64_t take_over(const std::string& series);
  void append(std::string_view batch);
  void commit_with_number(const std::string& series, std::int64_t number);
  void publish(const std::string& name);
  void discard_after(std::uint64_t checkpoint);
};
Ledger& ledger();

// spark-streaming.md

extern mr::StreamingContext ssc;
extern mr::kinesis::StreamOptions options;
extern mr::DStream<Total> totals;
Click parse_click(std::string_view text);
Click parse(const mr::kinesis::Record& record);
Total to_pair(const Click& click);
std::optional<std::int64_t> add(const std::vector<std::int64_t>& cents, std::optional<std::int64_t> total);
void store_failures(const mr::Rdd<mr::Failure<mr::kinesis::Record>>& failures);

struct Database {
  struct Transaction {
    bool insert_if_absent(const std::string& table, mr::Timestamp time);
    void insert(const Total& row);
    void commit();
  };
  Transaction begin();
};

// Blocks capture these in lambdas, which they cannot do with globals.
#define ASSUMED_LOCALS const std::string &path, Database &db
