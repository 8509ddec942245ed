// The pipelines that the tests of decimals, of Parquet's types and of other programs' readers run.
#include <millrace/formats.h>
#include <millrace/millrace.h>

#include <algorithm>
#include <functional>
#include <map>

namespace mr = millrace;

namespace {

using std::optional;
using Microseconds = std::chrono::microseconds;
using Nanoseconds = std::chrono::nanoseconds;

struct Options {
  std::string trial;
  std::string input;
  std::string output;
  std::string suffix;
  optional<std::int64_t> most_failures;
  mr::ParquetReadOptions parquet;
  std::string lower = "{\"id\": 0}";
  std::string upper = "{\"id\": 0}";
  bool strict = false;

  void declare(mr::Flags& flags) {
    flags.add("trial", trial, "Which pipeline").required();
    flags.add("input", input, "A pattern, whose end says the format");
    flags.add("output", output, "A prefix");
    flags.add("suffix", suffix, "Of the output, which says its format");
    flags.add("most_failures", most_failures, "Of the input");
    flags.add("date_order", parquet.date_order, "Of strings in Parquet");
    flags.add("decimal_mark", parquet.decimal_mark, "Of strings in Parquet");
    flags.add("lower", lower, "A row in JSON, whose optional fields bound those of the input from below");
    flags.add("upper", upper, "The same from above");
    flags.add("strict", strict, "The bounds themselves are left out");
  }
};

/// A field of each type that has no parts.
struct Scalars {
  std::int64_t id = 0;
  optional<std::string> text;
  optional<double> number;
  optional<float> single;
  optional<bool> flag;
  optional<std::int8_t> tiny;
  optional<std::int64_t> integer;
  optional<std::uint32_t> count;
  optional<std::uint64_t> large;
  optional<mr::Decimal> exact;
  optional<mr::Decimal> money;
  optional<std::chrono::sys_days> day;
  optional<mr::Timestamp> stamp;
  optional<std::chrono::sys_time<Microseconds>> time;
  optional<std::chrono::sys_time<Nanoseconds>> fine_time;
  optional<Microseconds> span;

  static void describe(mr::Schema<Scalars>& schema) { schema[&Scalars::money].decimals(2); }
};

struct Line {
  std::string name;
  mr::Decimal price;

  static void describe(mr::Schema<Line>& schema) { schema[&Line::price].decimals(2); }
};

/// What CSV cannot hold, or holds only in a form of ours.
struct Others {
  std::int64_t id = 0;
  optional<mr::Bytes> bytes;
  optional<mr::RawJson> json;
  optional<std::chrono::minutes> minutes;
  optional<Line> line;
  std::vector<optional<std::string>> texts;
  std::map<std::string, std::vector<Line>> orders;
};

struct Instant {
  std::chrono::sys_time<Nanoseconds> fine_time;

  static void describe(mr::Schema<Instant>& schema) { schema[&Instant::fine_time].keep_nanoseconds(); }
};

template <class T>
mr::PCollection<T> read(mr::Pipeline& p, const Options& options) {
  const mr::ReadRows<T> rows = options.input.ends_with(".parquet")
                                   ? mr::ParquetIO::read<T>(options.input, options.parquet)
                               : options.input.ends_with(".jsonl") ? mr::JsonIO::read<T>(options.input)
                                                                   : mr::CsvIO::read<T>(options.input);
  if (!options.most_failures) return p | rows;
  const auto [good, bad] = p | rows.with_failures(options.most_failures);
  bad | mr::Map(&mr::Failure<mr::BadInput>::element) | mr::JsonIO::write("failed/x");
  return good;
}

template <class T>
void convert(mr::Pipeline& p, const Options& options) {
  const mr::PCollection<T> rows = read<T>(p, options);
  if (options.suffix == ".parquet") {
    rows | mr::ParquetIO::write(options.output).with_num_shards(1);
  } else if (options.suffix == ".jsonl") {
    rows | mr::JsonIO::write(options.output).with_num_shards(1);
  } else {
    rows | mr::CsvIO::write(options.output).with_num_shards(1);
  }
}

/// Writes the rows that a `where` for each bound gives, and beside them those that a plain `Filter` does.
void filter_twice(mr::Pipeline& p, const Options& options) {
  const auto lower = mr::from_json<Scalars>(options.lower);
  const auto upper = mr::from_json<Scalars>(options.upper);
  const bool strict = options.strict;
  mr::ReadParquet<Scalars> skipping = mr::ParquetIO::read<Scalars>(options.input);
  std::vector<std::function<bool(const Scalars&)>> tests;
  const auto bound = [&](auto field) {
    if (const auto least = lower.*field) {
      skipping = skipping.where(field, strict ? mr::greater_than(*least) : mr::at_least(*least));
      tests.emplace_back([=](const Scalars& row) { return strict ? row.*field > least : row.*field >= least; });
    }
    if (const auto most = upper.*field) {
      skipping = skipping.where(field, strict ? mr::less_than(*most) : mr::at_most(*most));
      tests.emplace_back(
          [=](const Scalars& row) { return row.*field && (strict ? row.*field < most : row.*field <= most); });
    }
  };
  const auto bound_each = [&bound](auto... fields) { (bound(fields), ...); };
  bound_each(&Scalars::text, &Scalars::number, &Scalars::single, &Scalars::flag, &Scalars::tiny, &Scalars::integer,
             &Scalars::count, &Scalars::large, &Scalars::exact, &Scalars::money, &Scalars::day, &Scalars::stamp,
             &Scalars::time, &Scalars::fine_time, &Scalars::span);
  const auto passes = [tests](const Scalars& row) {
    return std::ranges::all_of(tests, [&row](const auto& test) { return test(row); });
  };
  p | skipping | mr::JsonIO::write(options.output);
  read<Scalars>(p, options) | mr::Filter(passes) | mr::JsonIO::write("expected/x");
}

/// Keeps no rows, so that the memory it takes is the reader's.
void measure_texts(mr::Pipeline& p, const Options& options) {
  const auto measure = [](const Others& row) {
    std::int64_t bytes = row.bytes ? std::ssize(row.bytes->text()) : 0;
    for (const optional<std::string>& text : row.texts) bytes += text ? std::ssize(*text) : 0;
    return mr::KV<std::int64_t, std::int64_t>{row.id, bytes};
  };
  read<Others>(p, options) | mr::Map(measure) | mr::JsonIO::write(options.output);
}

struct Question {
  std::int64_t id = 0;
  std::string operation;
  std::vector<std::string> numbers;
  int places = 0;
  std::uint8_t rounding = 0;
};

struct Answer {
  std::int64_t id = 0;
  std::string result;
};

std::string total_of(const Question& question) {
  std::array<mr::detail::DecimalTotal, 2> halves;
  for (std::size_t index = 0; const std::string& number : question.numbers)
    halves.at(index++ % 2).add(mr::Decimal(number));
  halves[0].add(halves[1]);
  return (question.operation == "sum" ? halves[0].sum() : halves[0].mean(std::ssize(question.numbers))).to_string();
}

std::string calculate(const Question& question) {
  const std::string& operation = question.operation;
  if (operation == "sum" || operation == "mean") return total_of(question);
  const mr::Decimal a(question.numbers.at(0));
  const mr::Decimal b(question.numbers.at(1));
  const auto rounding = static_cast<mr::Rounding>(question.rounding);
  if (operation == "+") return (a + b).to_string();
  if (operation == "-") return (a - b).to_string();
  if (operation == "*") return (a * b).to_string();
  if (operation == "/") return (a / b).to_string();
  if (operation == "times") return a.times(b, question.places, rounding).to_string();
  if (operation == "divided_by") return a.divided_by(b, question.places, rounding).to_string();
  if (operation == "round") return a.round(question.places, rounding).to_string();
  if (operation == "compare") return fmt::format("{} {} {}", a<b, a == b, a> b);
  return fmt::format("{:.17e}", a.to_double());
}

void answer_questions(mr::Pipeline& p, const Options& options) {
  const auto answer = [](const Question& question) -> Answer {
    try {
      return {question.id, calculate(question)};
    } catch (const std::exception&) {
      return {question.id, "refused"};
    }
  };
  p | mr::JsonIO::read<Question>(options.input) | mr::Map(answer) | mr::JsonIO::write(options.output);
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const std::map<std::string, void (*)(mr::Pipeline&, const Options&)> trials{
        {"scalars", convert<Scalars>}, {"others", convert<Others>}, {"filter", filter_twice},
        {"instant", convert<Instant>}, {"measure", measure_texts},  {"calculate", answer_questions}};
    trials.at(options.trial)(p, options);
  });
}
