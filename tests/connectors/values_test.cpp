#include <gmock/gmock.h>
#include <millrace/formats.h>

#include <cmath>
#include <map>
#include <random>

#include "connectors/formats/csv_scanner.h"
#include "millrace/io/block_reader.h"
#include "support/errors.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_days;

template <class T>
struct Box {
  T v{};
};

template <class T>
T read(const std::string& json, const JsonReadOptions& options = {}) {
  return from_json<Box<T>>("{\"v\": " + json + "}", options).v;
}

template <class T>
std::string refusal(const std::string& json) {
  return message_of<std::invalid_argument>([&] { read<T>(json); });
}

std::string quoted(const std::string& text) { return '"' + text + '"'; }

TEST(JsonMessage, MayBeOneNumberStringOrLiteral) {
  EXPECT_EQ(from_json<int>(" 14\n"), 14);
  EXPECT_EQ(from_json<std::string>(R"("a\"b")"), "a\"b");
  EXPECT_EQ(from_json<std::optional<bool>>("null"), std::nullopt);
  for (const char* wrong : {"", "1,2", "1],[2", "1]", "[1]", "x"})
    EXPECT_THROW(from_json<int>(wrong), std::invalid_argument) << wrong;
}

TEST(Dates, AreReadInTheUsualSpellings) {
  for (const char* text : {"2026-01-31", "2026/1/31", "2026.01.31", "20260131", "31/01/2026", "1/31/26", "31.01.2026",
                           "31-Jan-26", "31 January 2026", "Jan 31, 2026", "Saturday, January 31st, 2026",
                           " 2026-01-31 00:00:00 ", "2026-01-31T23:30:00-08:00"})
    EXPECT_EQ(read<sys_days>(quoted(text)), sys_days(2026y / 1 / 31)) << text;
  EXPECT_EQ(read<sys_days>(R"("03.04.2026")"), sys_days(2026y / 4 / 3));
  EXPECT_EQ(read<sys_days>(R"("03/04/2026")", {DateOrder::kMonthFirst}), sys_days(2026y / 3 / 4));
  EXPECT_THAT(refusal<sys_days>(R"("03/04/2026")"), Mentions("key \"v\"", "ambiguous", "date_order"));
  EXPECT_THAT(refusal<sys_days>(R"("2026-02-30")"), Mentions("no day of the calendar"));
  for (const char* text : {"", "2026-01", "2026-01-31x", "Jan Feb 2026", "2026-01-31 25:00", "31/01/202"})
    EXPECT_THAT(refusal<sys_days>(quoted(text)), Mentions("is not a date")) << text;
}

TEST(Dates, WithShortYearsNeedAnOrderUnlessOnlyOneFits) {
  for (const char* text : {"26/01/31", "26-01-31", "26.01.31"}) {
    EXPECT_THAT(refusal<sys_days>(quoted(text)), Mentions("ambiguous", "date_order to day_first or year_first"));
    EXPECT_EQ(read<sys_days>(quoted(text), {DateOrder::kYearFirst}), sys_days(2026y / 1 / 31));
    EXPECT_EQ(read<sys_days>(quoted(text), {DateOrder::kDayFirst}), sys_days(2031y / 1 / 26));
  }
  for (const char* text : {"99/01/05", "99/1/5", "5.1.99"})
    EXPECT_EQ(read<sys_days>(quoted(text)), sys_days(1999y / 1 / 5));
  EXPECT_EQ(read<sys_days>(R"("26-Jan-05")", {DateOrder::kYearFirst}), sys_days(2026y / 1 / 5));
}

TEST(Times, AreInUtcUnlessTheySayOtherwise) {
  const Timestamp noon = sys_days(2026y / 1 / 31) + 12h;
  for (const char* text :
       {"2026-01-31T12:00:00Z", "2026-01-31 12:00", "2026-01-31 13:00:00+01", "2026-01-31T06:30:00.0004-05:30",
        "1/31/2026 12:00 PM", "31/Jan/2026:14:00:00 +0200", "Sat, 31 Jan 2026 12:00:00 GMT"})
    EXPECT_EQ(read<Timestamp>(quoted(text)), noon) << text;
  EXPECT_EQ(to_json(Box<Timestamp>{Timestamp(-1ms)}), R"({"v":"1969-12-31T23:59:59.999Z"})");
  EXPECT_THAT(refusal<Timestamp>("1769860800"), Mentions("epoch_unit"));
}

struct Event {
  Timestamp time;
  int retries = 3;
  std::map<std::string, std::vector<int>> tags;
  RawJson extra;

  static void describe(Schema<Event>& schema) {
    schema[&Event::time].named("@timestamp").epoch_unit(1s);
    schema[&Event::retries].or_default();
  }
};

TEST(Json, TakesRenamedKeysMapsAndRawValues) {
  const auto event = from_json<Event>(
      R"({"other": [{"a": "}"}], "@timestamp": 1769860800.123, "TAGS": {"a\n": [1, 2]}, "extra": {"n": 1.50} })");
  EXPECT_EQ(event.time, Timestamp(1769860800123ms));
  EXPECT_EQ(to_json(event), R"({"@timestamp":1769860800.123,"retries":3,"tags":{"a\n":[1,2]},"extra":{"n": 1.50}})");
  EXPECT_THAT(message_of([] { from_json<Event>(R"({"@timestamp": 1769860800123})"); }), Mentions("another unit"));
  EXPECT_THAT(message_of([] { from_json<Event>(R"({"@timestamp": 1, "tags": {"a": [1, "x"]}})"); }),
              Mentions("tags.a[1]", "\"x\" is not a number"));
  EXPECT_THAT(message_of([] { from_json<Event>("{}"); }), Mentions("@timestamp", "missing"));
  for (const char* text : {"", "{", R"({"@timestamp": 1,})", R"({"@timestamp": 1} {})", "[1]", "nonsense",
                           R"({"@timestamp": 1, "@timestamp": 2})"})
    EXPECT_THROW(from_json<Event>(text), std::invalid_argument) << text;
}

class Account {
  std::string owner_;
  std::vector<Account> parts_;
  MILLRACE_FIELDS(owner_, parts_)
};

TEST(Json, TakesListedFieldsToALimitedDepth) {
  const std::string text = R"({"owner":"a","parts":[{"owner":"b","parts":[]}]})";
  EXPECT_EQ(to_json(from_json<Account>(text)), text);
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += R"({"parts":[)";
  for (int i = 0; i < 100'000; ++i) deep += "]}";
  EXPECT_THAT(message_of([&] { from_json<Account>(deep); }), Mentions("nested more than"));
}

TEST(Numbers, AreNeverTruncated) {
  EXPECT_EQ(read<std::int64_t>("9007199254740993.0"), 9007199254740993);
  EXPECT_EQ(read<std::uint64_t>("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(read<int>("1e3"), 1000);
  EXPECT_EQ(read<double>(R"j("($1,234.50)")j"), -1234.5);
  EXPECT_EQ(read<double>(R"("1 234,5 €")"), 1234.5);
  EXPECT_THAT(refusal<int>("2.5"), Mentions("not a whole number"));
  EXPECT_THAT(refusal<std::int64_t>("174451844674407307370001e-9"), Mentions("not a whole number"));
  EXPECT_THAT(refusal<std::int64_t>("9007199254740993e0"), Mentions("too large"));
  EXPECT_THAT(refusal<std::int8_t>("128"), Mentions("-128 to 127"));
  EXPECT_THAT(refusal<unsigned>("-1"), Mentions("range"));
  EXPECT_THAT(refusal<std::int64_t>("99999999999999999999"), Mentions("range"));
  EXPECT_THAT(refusal<float>("1e39"), Mentions("too large"));
  EXPECT_THAT(refusal<double>("1e999"), Mentions("range"));
  EXPECT_THAT(refusal<double>(R"("1,234")"), Mentions("ambiguous", "decimal_mark"));
  EXPECT_THAT(refusal<double>(R"("12 apples")"), Mentions("not a number"));
}

TEST(Numbers, AreReadAsAccountsShowThem) {
  for (const char* text : {"$ (2.50)", "($   2.50)", "(2,50) €", "-$2.50", "2.50-"}) {
    EXPECT_EQ(read<double>(quoted(text)), -2.5) << text;
    EXPECT_EQ(read<Decimal>(quoted(text)), Decimal("-2.5")) << text;
  }
  EXPECT_EQ(read<double>(R"(" $ -   ")"), 0);
  for (const char* text : {"-", "$", "(2.50", "-(2.50)", "-2.50-", "$2.50€"})
    EXPECT_THAT(refusal<double>(quoted(text)), Mentions("not a number")) << text;
}

TEST(Decimals, NeverPassThroughADouble) {
  const Decimal large("12345678901234567890.125");
  for (const char* json :
       {"12345678901234567890.125", "1.2345678901234567890125e19", R"("12.345.678.901.234.567.890,125")"})
    EXPECT_EQ(read<Decimal>(json), large) << json;
  EXPECT_EQ(to_json(Box<Decimal>{large}), R"({"v":"12345678901234567890.125"})");
}

TEST(Json, WritesNullForWhatIsNotFiniteUnlessAskedToSpellIt) {
  const Box<std::vector<double>> box{{std::nan(""), HUGE_VAL, -HUGE_VAL, 1}};
  EXPECT_EQ(to_json(box), R"({"v":[null,null,null,1.0]})");
  const std::string spelt = to_json(box, {.spells_non_finite = true});
  EXPECT_THAT(from_json<Box<std::vector<double>>>(spelt).v,
              ::testing::ElementsAre(::testing::IsNan(), INFINITY, -INFINITY, 1));
}

TEST(CsvRows, AreScannedAFewTimesAtMostWhenEachLineReopensAQuote) {
  std::string text;
  for (int line = 0; line < 1'000; ++line) text += "a\",\"b\n";
  text += "a\"\n";
  std::size_t scanned = 0;
  for (formats::CsvScanner scanner(text, {}); scanner.next_row();) {
    scanned += scanner.row().size();
    if (count_lines(scanner.row()) > 1) scanner.keep_first_line();
  }
  EXPECT_LE(scanned, 2 * text.size());
}

TEST(CsvBlocks, EndOnlyWhereTheScannerEndsARow) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  const std::vector<formats::CsvDialect> dialects{
      {}, {.escape = '\\'}, {.escape = '\\', .escapes_outside_quotes = true}};
  for (int round = 0; round < 30'000; ++round) {
    const formats::CsvDialect& dialect = dialects[random() % dialects.size()];
    std::string text;
    while (text.size() < 24) text.push_back("\"\",, a\n\r\\"[random() % 9]);
    text.push_back('\n');
    std::vector<std::size_t> ends{0};
    for (formats::CsvScanner scanner(text, dialect); scanner.next_row();)
      ends.push_back(ends.back() + scanner.row().size());
    const std::string_view start = std::string_view(text).substr(0, random() % text.size());
    ASSERT_THAT(ends, ::testing::Contains(formats::size_of_whole_rows(start, dialect, 2)))
        << ::testing::PrintToString(text) << start.size();
  }
}

}  // namespace
}  // namespace millrace::test
