// The quick paths for plain rows must give exactly what the general ones do.
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <millrace/formats.h>

#include <bit>
#include <map>
#include <random>
#include <sstream>

#include "connectors/formats/csv_scanner.h"
#include "connectors/formats/numerals.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

struct Scalars {
  std::int64_t id = 0;
  std::string name;
  std::optional<std::int32_t> count;
  double price = 0;
  std::optional<float> weight;
  std::chrono::sys_days day;
  std::optional<Timestamp> time;
  std::optional<std::chrono::sys_time<std::chrono::nanoseconds>> instant;
  std::optional<Timestamp> epoch;
  std::optional<Decimal> amount;
  std::optional<bool> flag;
  std::optional<std::uint8_t> small;
  std::optional<std::uint64_t> large;
  std::optional<double> rounded;
  std::optional<std::string> note;

  static void describe(Schema<Scalars>& schema) {
    schema[&Scalars::epoch].epoch_unit(1s);
    schema[&Scalars::rounded].decimals(2);
  }
};

struct Defaults {
  std::optional<std::string> name = "nobody";
  std::int16_t count = 7;
  std::optional<double> absent = 1.5;

  static void describe(Schema<Defaults>& schema) {
    schema[&Defaults::name].or_default();
    schema[&Defaults::count].or_default();
  }
};

struct OnlyText {
  std::string name;
  std::optional<std::string> note;
};

struct Nested {
  std::int64_t id = 0;
  OnlyText inner;
  std::optional<OnlyText> other;
  std::vector<std::optional<double>> prices;
  std::vector<Nested> children;
  std::map<std::string, std::optional<std::string>> labels{};
};

class RandomText {
 public:
  explicit RandomText(unsigned seed) : random_(seed) {}

  std::uint64_t bits() { return random_(); }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  std::string pick(const Strings& choices) { return choices[below(choices.size())]; }

  std::string digits(std::size_t most) {
    std::string text(1 + below(most), '0');
    for (char& c : text) c = static_cast<char>('0' + below(10));
    return text;
  }

  std::string words() {
    std::string text(below(one_in(50) ? 1'500 : 35), 'a');
    for (char& c : text) c = static_cast<char>('a' + below(26));
    if (one_in(4))
      text.insert(below(text.size() + 1), pick({" ", ",", ";", "\t", "|", "é", "\"", "\\", "\n", "=", "-"}));
    return one_in(100) ? pick({"name", "note", "\xEF\xBB\xBFx", "\xFF", "\x01"}) : text;
  }

  std::string value_for(const std::string& column) {
    const std::string sign = one_in(5) ? "-" : "";
    const auto day = [this] {
      return fmt::format("{:04}-{:02}-{:02}", one_in(30) ? below(10'000) : 1'896 + below(140), 1 + below(12),
                         1 + below(one_in(9) ? 31 : 28));
    };
    if (column == "name" || column == "note" || column == "extra") return words();
    if (column == "day") return day();
    if (column == "flag") return pick({"true", "false", "true", "false", "1", "No"});
    if (column == "small") return std::to_string(below(258));
    if (column == "large" || column == "id") return (one_in(30) ? sign : "") + digits(one_in(4) ? 20 : 9);
    if (column == "count" || column == "epoch") return sign + digits(one_in(9) ? 12 : 4);
    if (column != "time" && column != "instant")
      return sign + digits(9) + (one_in(4) ? "" : "." + digits(one_in(4) ? 18 : 8)) +
             (one_in(30) ? "e" + digits(2) : "");
    return fmt::format("{}{}{:02}:{:02}:{:02}{}{}", day(), pick({"T", " "}), below(24), below(60), below(61),
                       one_in(2) ? "" : "." + digits(10), pick({"", "Z", "+01", "-05:30", "+0100", " UTC"}));
  }

  /// Changes, drops or adds one byte.
  std::string damaged(std::string text) {
    const std::string bytes = "\"\\,:{}[] \r\n-+.0e/9nZ\xFF";
    return text.replace(below(text.size() + 1), below(2), below(2), bytes[below(bytes.size())]);
  }

 private:
  std::mt19937_64 random_;
};

const Strings kColumns{"id",    "name",   "count", "price", "weight", "day",     "time",  "instant",
                       "epoch", "amount", "flag",  "small", "large",  "rounded", "extra", "note"};

std::string replaced(std::string text, char from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, 1, to);
  return text;
}

std::string random_csv(RandomText& random) {
  const std::string delimiter = random.pick({",", ",", "\t", "|", ";"});
  const std::string ending = (random.one_in(5) ? delimiter : "") + random.pick({"\n", "\r\n"});
  Strings columns = kColumns;
  std::ranges::rotate(columns, columns.begin() + static_cast<int>(random.below(columns.size())));
  const std::string header = fmt::format("{}{}", fmt::join(columns, delimiter), ending);
  std::string text = header;
  for (int row = 0; row < 150; ++row) {
    Strings cells;
    for (const std::string& column : columns) {
      const std::string value = random.one_in(60) ? random.pick({"", "", "NA", " 5 ", "$3"}) : random.value_for(column);
      const bool is_quoted = random.one_in(20) || value.find_first_of(delimiter + "\"\n") != std::string::npos;
      cells.push_back(is_quoted ? '"' + replaced(value, '"', "\"\"") + '"' : value);
    }
    const std::string line = fmt::format("{}{}", fmt::join(cells, delimiter), ending);
    text += random.one_in(6) ? random.damaged(line) : line;
    if (random.one_in(40)) text += random.pick({header, ending, "\xEF\xBB\xBF"});
  }
  return text;
}

std::string random_object(RandomText& random, const Strings& keys, const std::string& space, int depth) {
  Strings parts;
  for (const std::string& key : keys) {
    std::string value = random.value_for(key);
    if (key == "inner" || key == "other" || key == "labels") {
      value = random_object(random, {"name", "note"}, space, depth);
    } else if (key == "prices") {
      value = random.pick({"[]", fmt::format("[{}]", value), fmt::format("[null,{}{}]", space, value)});
    } else if (key == "children") {
      value = depth < 3 && random.one_in(3) ? "[" + random_object(random, keys, space, depth + 1) + "]" : "[]";
    } else if (Strings quoted{"name", "note", "extra", "day", "time", "instant"};
               std::ranges::count(quoted, key) > 0 || random.one_in(30)) {
      value = '"' + replaced(replaced(replaced(value, '\\', "\\\\"), '"', "\\\""), '\n', "\\n") + '"';
    }
    if (random.one_in(60))
      value = random.pick({"null", "null", "\"\"", "\"\\u00e9\\u20AC\"", "\"\\ud83d\\ude00\"", "5", "{}"});
    if (!random.one_in(100))
      parts.push_back(fmt::format("\"{}\":{}{}", random.one_in(200) ? "N_ame" : key, space, value));
  }
  if (random.one_in(10) && !parts.empty()) std::swap(parts.front(), parts[random.below(parts.size())]);
  return fmt::format("{{{}}}", fmt::join(parts, "," + space));
}

std::string random_json(RandomText& random) {
  Strings keys = kColumns;
  keys.insert(keys.end(), {"inner", "other", "prices", "children", "labels", "a_key_that_is_longer_than_a_lane"});
  const std::string space = random.pick({"", " "});
  std::string text;
  for (int row = 0; row < 100; ++row) {
    const std::string line = random_object(random, keys, space, 0);
    text += (row > 20 && random.one_in(4) ? random.damaged(line) : line) + random.pick({"\n", "\n", "\r\n"});
  }
  // One such byte would keep the whole file from the quick path.
  return random.one_in(10) ? text : replaced(text, '\xFF', "~");
}

/// Each row with its mark, or the cause of its failure. The slots keep what earlier rows left in them.
template <class T>
Strings parse(const detail::RowFormat& format, const detail::FilePiece& piece, bool is_quick) {
  using Found = detail::RowParser::Found;
  const std::unique_ptr<detail::RowParser> parser = format.make_parser();
  parser->start(piece);
  std::array<T, 9> rows{};
  std::array<std::int64_t, rows.size()> marks{};
  const detail::RowSlots slots{reinterpret_cast<std::byte*>(rows.data()), sizeof(T), marks,
                               [](void* row) { *static_cast<T*>(row) = T(); }, false};
  Strings outcome;
  for (Found found{}; found != Found::kEnd;) {
    std::size_t filled = 0;
    BadInput bad;
    found = is_quick ? parser->next_rows(slots, filled, bad) : parser->RowParser::next_rows(slots, filled, bad);
    for (std::size_t row = 0; row < filled; ++row)
      outcome.push_back(fmt::format("{} {}", marks[row], detail::printed(rows[row])) + to_json(rows[row]));
    if (found == Found::kBadInput) outcome.push_back("bad: " + bad.cause);
  }
  return outcome;
}

template <class T>
void expect_same_rows(const detail::RowFormat& format, const std::string& pattern) {
  Pipeline p({.workers = 1});
  const auto pieces = format.cut(p | FileIO::match(pattern)) | Collect();
  std::size_t good = 0;
  auto result = p.run();
  for (const detail::FilePiece& piece : result.get(pieces)) {
    if (!piece.fault.empty()) continue;
    const Strings general = parse<T>(format, piece, false);
    const Strings quick = parse<T>(format, piece, true);
    for (std::size_t row = 0; row < std::min(quick.size(), general.size()); ++row)
      ASSERT_EQ(quick[row], general[row]) << piece.file.path;
    ASSERT_EQ(quick.size(), general.size()) << piece.file.path;
    good +=
        static_cast<std::size_t>(std::ranges::count_if(quick, [](const auto& row) { return !row.starts_with("bad"); }));
  }
  EXPECT_GT(good, 500);
}

TEST(PlainRows, RandomCsvIsReadAsByTheGeneralPath) {
  const Scratch scratch;
  RandomText random(1);
  for (int file = 0; file < 40; ++file) {
    const std::string text = random_csv(random);
    scratch.write(fmt::format("{}.csv", file), random.one_in(5) ? text : replaced(text, '\xFF', "~"));
  }
  const std::string pattern = scratch.path("*.csv");
  expect_same_rows<Scalars>(detail::csv_format(detail::row_type<Scalars>(), {}), pattern);
  expect_same_rows<Defaults>(detail::csv_format(detail::row_type<Defaults>(), {.allows_ragged_rows = true}), pattern);
  expect_same_rows<OnlyText>(detail::csv_format(detail::row_type<OnlyText>(), {}), pattern);
  expect_same_rows<OnlyText>(detail::csv_format(detail::row_type<OnlyText>(), {.quote = CsvCharacter::kNone}), pattern);
}

TEST(PlainRows, RandomJsonIsReadAsByTheGeneralPath) {
  const Scratch scratch;
  RandomText random(2);
  for (int file = 0; file < 30; ++file) scratch.write(fmt::format("{}.jsonl", file), random_json(random));
  const std::string pattern = scratch.path("*.jsonl");
  expect_same_rows<Scalars>(detail::json_format(detail::row_type<Scalars>(), {}), pattern);
  expect_same_rows<Defaults>(detail::json_format(detail::row_type<Defaults>(), {}), pattern);
  expect_same_rows<OnlyText>(detail::json_format(detail::row_type<OnlyText>(), {}), pattern);
  expect_same_rows<Nested>(detail::json_format(detail::row_type<Nested>(), {}), pattern);
}

TEST(PlainRows, RandomCsvIsCutAsByTheGeneralPath) {
  RandomText random(3);
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (std::size_t parts = random.below(40); parts > 0; --parts)
      text += random.one_in(15) ? random.pick({"\"", "\r", " "})
                                : random.pick({"abc,", "\"a,b\",", "\"a\"\"\"\n", "x\r\n"});
    // An escape that never occurs changes nothing, except that the quick path is not taken.
    ASSERT_EQ(formats::size_of_whole_rows(text, {}, 2), formats::size_of_whole_rows(text, {.escape = '~'}, 2)) << text;
  }
}

TEST(PlainRows, RandomNumeralsGiveTheEvidenceThatTheyDoWithACurrency) {
  RandomText random(4);
  for (int round = 0; round < 5'000; ++round) {
    const std::string text = random.pick({"", "-"}) + random.digits(5) + "." + random.digits(5);
    ASSERT_EQ(formats::mark_evidence(text).mark, formats::mark_evidence("$" + text).mark) << text;
    ASSERT_EQ(formats::mark_evidence(text).is_ambiguous, formats::mark_evidence("$" + text).is_ambiguous) << text;
  }
}

Scalars random_scalars(RandomText& random) {
  const auto integer = [&random] { return static_cast<std::int64_t>(random.bits()) >> random.below(64); };
  const auto real = [&] {
    if (random.one_in(4)) return std::bit_cast<double>(random.bits());
    return static_cast<double>(integer()) / std::pow(10.0, static_cast<double>(random.below(9)));
  };
  const auto maybe = [&random](auto value) { return random.one_in(9) ? std::nullopt : std::optional(value); };
  return {integer(),
          random.words(),
          maybe(static_cast<std::int32_t>(integer())),
          random.one_in(100) ? -0.0 : real(),
          maybe(std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()))),
          std::chrono::sys_days(std::chrono::days(static_cast<std::int64_t>(random.below(3'700'000)) - 730'000)),
          maybe(Timestamp(Duration(integer() >> 17))),
          maybe(std::chrono::sys_time<std::chrono::nanoseconds>(std::chrono::nanoseconds(integer()))),
          maybe(Timestamp(Duration((integer() >> 20) * (random.one_in(4) ? 1 : 1'000)))),
          maybe(Decimal::from_units(integer(), 3)),
          maybe(random.one_in(2)),
          maybe(static_cast<std::uint8_t>(random.bits())),
          maybe(static_cast<std::uint64_t>(integer())),
          maybe(real()),
          maybe(random.words())};
}

/// The text that `write` appends, or its error.
std::string written_by(const std::function<void(std::string&)>& write) {
  try {
    std::string text = "before ";
    write(text);
    return text;
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

template <class T>
void expect_same_json(const T& row, const JsonWriteOptions& options) {
  const detail::ValueType& type = detail::row_type<T>();
  ASSERT_EQ(written_by([&](std::string& out) { detail::plan_json_rows(type, options)(&row, out); }),
            written_by([&](std::string& out) { detail::write_json(type, &row, options, out); }));
}

template <class T>
void expect_same_csv(const T& row, const CsvWriteOptions& options) {
  const detail::ValueType& type = detail::row_type<T>();
  ASSERT_EQ(written_by([&](std::string& out) { detail::plan_csv_rows(type, options)(&row, out); }),
            written_by([&](std::string& out) { detail::write_csv_row(type, &row, options, out); }));
}

TEST(PlainRows, RandomRowsAreWrittenAsByTheGeneralPath) {
  RandomText random(5);
  for (int round = 0; round < 20'000 && !HasFailure(); ++round) {
    const Scalars row = random_scalars(random);
    const OnlyText text{row.name, row.note};
    const CsvWriteOptions options{.delimiter = random.pick({",", ",", "\t", "|", "."}).front(),
                                  .guards_formulas = random.one_in(2)};
    expect_same_csv(row, options);
    expect_same_csv(text, options);
    expect_same_json(row, {.spells_non_finite = random.one_in(2)});
    expect_same_json(Nested{row.id, text, text, {row.price, row.rounded}, {{}}}, {});
  }
}

template <class T>
void expect_same_message(const std::string& text) {
  // A space before the object keeps it from the quick path.
  const auto read = [](const std::string& message) {
    const std::string outcome = written_by([&](std::string& out) { out += to_json(from_json<T>(message)); });
    return outcome.starts_with("before ") ? outcome : "bad";
  };
  ASSERT_EQ(read(text), read(" " + text)) << text;
}

TEST(PlainRows, RandomMessagesAreReadAsByTheGeneralPath) {
  RandomText random(6);
  for (int round = 0; round < 20; ++round) {
    std::istringstream lines(random_json(random));
    for (std::string line; std::getline(lines, line) && !HasFailure();) {
      expect_same_message<Scalars>(line);
      expect_same_message<Defaults>(line);
      expect_same_message<Nested>(line);
    }
  }
}

}  // namespace
}  // namespace millrace::test
