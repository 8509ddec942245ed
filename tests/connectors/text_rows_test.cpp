// CSV and JSON files that could be read in more than one way.
#include "connectors/text_rows.h"

namespace millrace::test {

struct Word {
  std::string word;
};

struct Stay {
  std::chrono::sys_days from;
  std::chrono::sys_days to;
};

struct Parcel {
  double weight = 0;
  double price = 0;
};

namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::SizeIs;

const std::string kHeader = "date,item,count,price\n";
const std::string kRow = "2026-01-05,bolt,2,1.5\n";
const Order kBolt{kJanuary5, "bolt", 2, 1.5};

Order order_of(std::string item) { return {kJanuary5, std::move(item), 2, 1.5}; }

std::string with_tabs(std::string text) {
  std::ranges::replace(text, ',', '\t');
  return text;
}

class Csv : public ::testing::Test {
 protected:
  template <class T = Order>
  Outcome read(const std::string& text, const CsvReadOptions& options = {}, const std::string& name = "a.csv") {
    return outcome_of(CsvIO::read<T>(folder.write(name, text), options));
  }

  template <class T>
  std::string written(std::vector<T> rows) {
    Pipeline p({.workers = 1});
    const auto paths = p | Create(std::move(rows)) | CsvIO::write(folder.path("out/x")).with_num_shards(1) | Collect();
    return read_file(p.run().get(paths).at(0));
  }

  Scratch folder;
};

TEST_F(Csv, RowsAboveTheHeaderAreNoTitle) {
  const std::string table = kHeader + kRow;
  for (const std::string& above : {kRow, kRow + "\n", std::string("1.5,2,2026-01-05,bolt\n")})
    EXPECT_THAT(read(above + table), FailsOnce(0, "line 1 looks like a row", "header", "skip_lines")) << above;
  EXPECT_THAT(read<Person>("ada,UK\nuser,country\nbo,SE\n"), FailsOnce(0, "set skip_lines to 1"));
  EXPECT_THAT(read<Person>("ada,UK\nuser,country\nbo,SE\n", {.skip_lines = 1}), Gives(Person{"bo", "SE"}));
  EXPECT_THAT(read("Orders,,,\nPrinted,2026-03-01,,\nRows:,1\n\n" + kHeader + kRow), Gives(kBolt));
}

TEST_F(Csv, ATitleThatNamesAColumnIsNoHeader) {
  EXPECT_THAT(read<Sparse>("Region,East\nBy,ada\n\nprice,region\n2,east\n"), Gives(Sparse{"east", 2}));
  EXPECT_THAT(read<Sparse>("region\neast\nregion,price\n"), FailsOnce(1, "line 3"));
}

TEST_F(Csv, AHeaderThatComesAgainIsNoRow) {
  for (const std::string again : {"user,country", "\xEF\xBB\xBF\"user\",\"country\"", "User, Country"})
    EXPECT_THAT(read<Person>("user,country\na,b\n" + again + "\nc,d\n"), Gives(Person{"a", "b"}, Person{"c", "d"}));
  EXPECT_THAT(read<Person>("user,country\ncountry,user\n"), FailsOnce(0, "line 2", "another header"));
  EXPECT_THAT(read<Word>("word\nword\n"), FailsOnce(0, "line 2", "has_header", "skip_lines"));
  EXPECT_THAT(read<Word>("word\nword\n", {.has_header = false, .skip_lines = 1}), Gives(Word{"word"}));
}

TEST_F(Csv, ARowThatReadsLikeTheHeaderSurvivesWriting) {
  EXPECT_THAT(read<Person>(written<Person>({{"user", "country"}})), Gives(Person{"user", "country"}));
}

TEST_F(Csv, WithNoHeaderTheRowsShowTheDelimiter) {
  EXPECT_THAT(read<Sparse>("east|2\nwest|3\n", {.has_header = false}), Gives(Sparse{"east", 2}, Sparse{"west", 3}));
  EXPECT_THAT(read<Sparse>("east;2,5\n", {.has_header = false}), FailsOnce(0, "set delimiter"));
  EXPECT_THAT(read<Sparse>("east;2,5\n", {.delimiter = ';', .has_header = false}), Gives(Sparse{"east", 2.5}));
}

TEST_F(Csv, ShortAndShiftedRowsAreBad) {
  const std::string header = "date,item,count,price,note\n";
  EXPECT_THAT(read(header + "2026-01-05,2,3,4\n"), FailsOnce(0, "line 2", "4 values for 5", "allows_ragged_rows"));
  EXPECT_THAT(read(header + kRow, {.allows_ragged_rows = true}), Gives(kBolt));
  const std::string shifted = "2026-01-05,bolt,2,1,5,\n";
  EXPECT_THAT(read(header + shifted), FailsOnce(0, "line 2", "6 values for 5"));
  EXPECT_THAT(read(header + shifted + shifted).failures, SizeIs(2));
}

TEST_F(Csv, LinesMayEndInADelimiter) {
  EXPECT_THAT(read(kHeader + kRow + "2026-01-05,bolt,2,1.5,\n"), Gives(kBolt, kBolt));
  EXPECT_THAT(read("date,item,count,price,\n" + kRow), Gives(kBolt));
  EXPECT_THAT(read<Person>("user,country\na,b,\nc,d,\n"), Gives(Person{"a", "b"}, Person{"c", "d"}));
}

TEST_F(Csv, QuotesThatEncloseNothingAreText) {
  EXPECT_THAT(read(with_tabs(kHeader + "2026-01-05,\"Big\" bolt,2,1.5\n")), Gives(order_of("\"Big\" bolt")));
  EXPECT_THAT(read(kHeader + "2026-01-05,\"6\" bolt\",2,1.5\n"), FailsOnce(0, "line 2", "not doubled"));
}

TEST_F(Csv, StrayQuotesThatPairUpSwallowNoRows) {
  const std::string dittos = kHeader + kRow + repeated("2026-01-05,\",2,1.5\n", 2) + kRow;
  const std::string inches = kHeader + "2026-01-05,\"bo\n" + repeated(kRow, 50) + "2026-01-05,6\",2,1.5\n";
  for (const std::string& text : {dittos, with_tabs(dittos)}) {
    const Outcome outcome = read(text);
    EXPECT_THAT(outcome.rows, SizeIs(2));
    EXPECT_THAT(outcome.failures, ::testing::AllOf(SizeIs(2), Each(Mentions("set quote to none"))));
    EXPECT_THAT(read(text, {.quote = CsvCharacter::kNone}), Gives(kBolt, kBolt, order_of("\""), order_of("\"")));
  }
  EXPECT_THAT(read(inches), FailsOnce(51, "line 2", "quote"));
  EXPECT_THAT(read(dittos, {.quote = '"'}), Gives(kBolt, kBolt, order_of(",2,1.5\n2026-01-05,")));
}

TEST_F(Csv, LineBreaksInQuotesAreKeptWhereTheLinesAreNoRows) {
  EXPECT_THAT(read<Person>("user,country\nada,\"1 Mill Lane\nLeeds, UK\"\n"),
              Gives(Person{"ada", "1 Mill Lane\nLeeds, UK"}));
  EXPECT_THAT(read(kHeader + "2026-01-05,\"a, b, c\nd, e\",2,1.5\n"), Gives(order_of("a, b, c\nd, e")));
  const std::string table = "\n" + repeated(kRow, 20);
  EXPECT_THAT(read(kHeader + "2026-01-05,\"" + table + "\",2,1.5\n"), Gives(order_of(table)));
}

TEST_F(Csv, AnUnclosedQuoteCostsOneRow) {
  const std::string unclosed = kHeader + "2026-01-05,\"bolt,2,1.5\n";
  EXPECT_THAT(read(unclosed + repeated(kRow, 1'000)), FailsOnce(1'000, "line 2", "never closed"));
  EXPECT_THAT(read(unclosed + kRow + "2026-01-05,\"a\nb\",2,1.5\n"), FailsOnce(2, "line 2", "never closed"));
  const std::string wide = "2026-01-05," + std::string(1'000, 'x') + ",2,1.5\n";
  EXPECT_THAT(read(unclosed + repeated(wide, 3'000)), FailsOnce(3'000, "line 2", "never closed"));
}

TEST_F(Csv, BackslashesEscapeWhereOnlyThatIsWellFormed) {
  const std::string spark = "2026-01-05,\"6\\\", a\\\\b\",2,1.5\n2026-01-05,\\\\host,2,1.5\n";
  EXPECT_THAT(read(kHeader + spark), Gives(order_of("6\", a\\b"), order_of("\\\\host")));
  EXPECT_THAT(read(kHeader + "2026-01-05,\"C:\\\",2,1.5\n"), Gives(order_of("C:\\")));
  const std::string bare = kHeader + "2026-01-05,a\\,b,2,1.5\n";
  EXPECT_THAT(read(bare), FailsOnce(0, "line 2", "set escape"));
  EXPECT_THAT(read(bare, {.escape = '\\'}), Gives(order_of("a,b")));
}

TEST_F(Csv, EachColumnHasItsOwnDecimalMark) {
  EXPECT_THAT(read<Parcel>("weight;price\n2,5;1.125\n"), FailsOnce(0, "line 2", "price", "decimal_mark"));
  EXPECT_THAT(read<Parcel>("weight,price\n2.5,\"1,125\"\n"), FailsOnce(0, "line 2", "price", "decimal_mark"));
  EXPECT_THAT(read<Parcel>("weight;price\n2,5;1.125\n1;0.5\n"), Gives(Parcel{2.5, 1.125}, Parcel{1, 0.5}));
  EXPECT_THAT(read<Parcel>("weight;price\n2,5;1,125\n"), Gives(Parcel{2.5, 1.125}));
  EXPECT_THAT(read("date;item;count;price\n2026-01-05;a;1.125;2,5\n"), Gives(Order{kJanuary5, "a", 1125, 2.5}));
}

TEST_F(Csv, EachColumnHasItsOwnDateOrder) {
  EXPECT_THAT(read<Stay>("from,to\n13/01/2026,01/14/2026\n05/01/2026,01/05/2026\n"),
              Gives(Stay{2026y / 1 / 13, 2026y / 1 / 14}, Stay{kJanuary5, kJanuary5}));
  EXPECT_THAT(read(kHeader + "26/01/05,bolt,2,1.5\n"), FailsOnce(0, "line 2", "date_order", "year_first"));
  EXPECT_THAT(read(kHeader + "26/01/05,bolt,2,1.5\n99/12/31,a,1,1\n"), Gives(kBolt, Order{1999y / 12 / 31, "a", 1, 1}));
}

TEST_F(Csv, OnlyWhatASpreadsheetWouldRunIsGuarded) {
  for (const std::string text :
       {"=cmd()", " =1", "\t=A1", "@SUM(A1)", "+SUM (1)", "-2+3", "+A1", "-cmd|'/c calc'!A0", "＝1"}) {
    const std::string file = written<Word>({{text}});
    EXPECT_THAT(read<Word>(file), Gives(Word{"'" + text}));
    EXPECT_THAT(read<Word>(file, {.strips_formula_guards = true}), Gives(Word{text}));
  }
  for (const std::string text : {"-", "=", "+1 555", "+1 (555) 010-0000", "@home", "-5", "- item (new)", "'=1", "'-x'"})
    EXPECT_THAT(read<Word>(written<Word>({{text}})), Gives(Word{text}));
}

TEST_F(Csv, FoldersGiveTheColumnsThatAFileLacks) {
  EXPECT_THAT(read("count,price\n2,1.5\n", {}, "date=2026-01-05/item=a%2Fb+c/a.csv"), Gives(order_of("a/b+c")));
  EXPECT_THAT(read(kHeader + kRow, {}, "item=other/a.csv"), Gives(kBolt));
  EXPECT_THAT(read<Sparse>("2\n", {.has_header = false}, "region=__HIVE_DEFAULT_PARTITION__/a.csv"),
              Gives(Sparse{{}, 2}));
  EXPECT_THAT(read<Sparse>("region\neast\n", {}, "price=low/a.csv"), FailsOnce(0, "price", "folder", "not a number"));
}

TEST_F(Csv, ARowOfCountlessValuesIsRefused) {
  EXPECT_THAT(read(kHeader + kRow + std::string(3'000'000, ',') + "\n" + kRow), FailsOnce(2, "line 3", "more than"));
}

const std::string kObject = R"({"date": "2026-01-05", "item": "bolt", "count": 2, "price": 1.5})";

class JsonFile : public ::testing::Test {
 protected:
  template <class T = Order>
  Outcome read(const std::string& text, const JsonReadOptions& options = {}, const std::string& name = "a.json") {
    return outcome_of(JsonIO::read<T>(folder.write(name, text), options));
  }

  Scratch folder;
};

TEST_F(JsonFile, MayBeAnArrayOrIndentedOrRunTogether) {
  const std::string awkward = "{\"user\": \"}{\\\"\",\n \"more\": [{\"user\": \"]\"}],\n \"country\": \"\\\\\"}";
  const Person person{"}{\"", "\\"};
  const std::vector<std::string> texts{"[" + awkward + "," + awkward + "]", awkward + awkward,
                                       awkward + "\r\n" + awkward, "[" + awkward + "]\n[" + awkward + "]\n"};
  for (const std::string& text : texts) EXPECT_THAT(read<Person>(text), Gives(person, person)) << text;
  EXPECT_THAT(read(" [\n]\n"), Gives());
}

TEST_F(JsonFile, ABrokenObjectCostsOneRow) {
  const std::string broken = R"({"date": "2026-01-05", "item": "bo)";
  EXPECT_THAT(read(kObject + kObject + broken + repeated(kObject, 100)), FailsOnce(102, "line 1, byte 128"));
  EXPECT_THAT(read("[\n " + broken + ",\n " + kObject + ",\n " + kObject + "]"), FailsOnce(2, "line 2"));
  EXPECT_THAT(read("[" + kObject + ", null, " + kObject + "]"), FailsOnce(2, "null"));
  EXPECT_THAT(read("[INFO] started\n" + kObject + "\n"), FailsOnce(1, "line 1"));
  EXPECT_THAT(read(kObject + "\n{\"date\":\n" + kObject + "\n" + kObject), FailsOnce(3, "line 2"));
}

TEST_F(JsonFile, AnArrayThatIsCutShortIsNoticed) {
  const std::string unclosed = "[" + kObject + "," + kObject;
  for (const char* end : {"", ",", "\n"}) EXPECT_THAT(read(unclosed + end), FailsOnce(2, "a.json", "never closed"));
}

TEST_F(JsonFile, DatesAndNumbersAreSettledByOtherRows) {
  const std::string padding = std::string(1'000, 'x');
  const std::string early =
      R"({"date": "05/01/2026", "item": "bolt", "count": 2, "price": "1,500", "x": ")" + padding + "\"}\n";
  const std::string late = R"({"date": "13/01/2026", "item": "bolt", "count": 2, "price": "0,5"})";
  const Outcome outcome = read(repeated(early, 1'500) + late);
  EXPECT_THAT(outcome.failures, ::testing::IsEmpty());
  EXPECT_EQ(std::ranges::count(outcome.rows, to_json(kBolt)), 1'500);
  EXPECT_THAT(read(early), FailsOnce(0, "line 1", "date_order"));
  EXPECT_THAT(read(early, {DateOrder::kDayFirst, DecimalMark::kComma}), Gives(kBolt));
}

TEST_F(JsonFile, FoldersGiveTheKeysThatAnObjectLacks) {
  EXPECT_THAT(read<Person>("{\"user\": \"a\"}\n{\"user\": \"b\", \"country\": \"SE\"}", {}, "country=UK/a.json"),
              Gives(Person{"a", "UK"}, Person{"b", "SE"}));
}

TEST_F(JsonFile, LargeOnesAreSplitOnlyIfTheyAreLines) {
  const std::string wide =
      R"({"date": "05/01/2026", "item": "bolt", "count": 2, "price": 1.5, "x": ")" + std::string(100'000, 'x') + "\"}";
  const std::string telling = R"({"date": "13/01/2026", "item": "bolt", "count": 2, "price": 1.5})";
  EXPECT_THAT(read(telling + "\n" + repeated(wide + "\n", 350) + "{}"), FailsOnce(351, "line 352", "missing"));
  EXPECT_THAT(read("[" + telling + ",\n" + repeated(wide + ",", 350) + "\n{}]"), FailsOnce(351, "line 3", "missing"));
}

}  // namespace
}  // namespace millrace::test
