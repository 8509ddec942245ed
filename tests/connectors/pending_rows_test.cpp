#include <millrace/formats.h>

#include <filesystem>
#include <map>

#include "support/files.h"
#include "support/pipelines.h"

// Rows that wait in a CSV or Parquet sink's checkpoint while their struct is changed.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

struct Trip {
  std::string from;
  std::string to;
  std::int64_t km = 0;
};

struct Swapped {
  std::string to;
  std::string from;
  std::int64_t km = 0;
};

struct Reshaped {
  double fare = 2.5;
  std::optional<std::int64_t> km;
  std::string from;
};

struct Longer {
  std::string from;
  std::string to;
  std::int64_t km = 0;
  std::string driver = "nobody";
};

struct Renamed {
  std::string from;
  std::string destination;
  std::int64_t km = 0;
};

struct Route {
  std::vector<Trip> legs;
  std::map<std::string, std::optional<Trip>> detours;
};

struct NewRoute {
  std::map<std::string, std::optional<Swapped>> detours;
  std::vector<Reshaped> legs;
};

struct Parquet {
  static constexpr const char* kName = "parquet";
  using IO = ParquetIO;
};

struct Csv {
  static constexpr const char* kName = "csv";
  using IO = CsvIO;
};

class Job {
 public:
  /// Pushes a row, and then stops with the window open, or closes it.
  template <class T, class Sink>
  void run(const T& row, const Sink& sink, bool finishes) const {
    const Channel<T> channel;
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints.root()});
    p | channel.read() | WindowInto(FixedWindows(1s)) | named("Out", sink);
    channel.push(row, at(0));
    if (finishes) channel.close();
    const PipelineResult result = p.run();
    if (!finishes) result.stop();
    result.wait_until_finish();
  }

  template <class IO, class Before, class After>
  void change(const Before& before, const After& after) const {
    run(before, IO::write(prefix()), false);
    run(after, IO::write(prefix()), true);
  }

  /// The rows of the files that match, as JSON.
  template <class IO, class T>
  Strings rows(const std::string& pattern = "out*") const {
    Pipeline p;
    return run_sorted(p,
                      p | IO::template read<T>(output.path(pattern)) | Map([](const T& row) { return to_json(row); }));
  }

  std::string prefix() const { return output.path("out"); }

  Scratch output;
  Scratch checkpoints;
};

template <class Format>
class PendingRows : public ::testing::Test {};

using Formats = ::testing::Types<Parquet, Csv>;
TYPED_TEST_SUITE(PendingRows, Formats, );

TYPED_TEST(PendingRows, FollowFieldsThatAreSwapped) {
  using IO = typename TypeParam::IO;
  const Job job;
  job.change<IO>(Trip{"Ayr,\n\"old\"", "Bath", 1}, Swapped{"Diss", "Cork", 2});
  EXPECT_EQ(job.output.names().size(), 1);
  EXPECT_THAT((job.rows<IO, Trip>()),
              ElementsAre(to_json(Trip{"Ayr,\n\"old\"", "Bath", 1}), to_json(Trip{"Cork", "Diss", 2})));
}

TYPED_TEST(PendingRows, GainAndLoseFields) {
  using IO = typename TypeParam::IO;
  const Job job;
  job.change<IO>(Trip{"Ayr", "Bath", 1}, Reshaped{9, {}, "Cork"});
  EXPECT_THAT((job.rows<IO, Reshaped>()),
              ElementsAre(to_json(Reshaped{2.5, 1, "Ayr"}), to_json(Reshaped{9, {}, "Cork"})));
}

TYPED_TEST(PendingRows, KeepTheirColumnsIfOneMayHaveBeenRenamed) {
  using IO = typename TypeParam::IO;
  const Job job;
  job.change<IO>(Trip{"Ayr", "Bath", 1}, Renamed{"Cork", "Diss", 2});
  EXPECT_THAT((job.rows<IO, Trip>("*-part-00001.*")), ElementsAre(to_json(Trip{"Ayr", "Bath", 1})));
  EXPECT_THAT((job.rows<IO, Renamed>("*-of-00001.*")), ElementsAre(to_json(Renamed{"Cork", "Diss", 2})));
}

// The fixtures are what `Job::run(Trip{"Ayr", "Bath", 1}, sink, false)` left with checkpoint version 1.
TYPED_TEST(PendingRows, OfVersion1GainFieldsAtTheirEnd) {
  using IO = typename TypeParam::IO;
  const Job job;
  const std::filesystem::path here = std::filesystem::path(__FILE__).parent_path();
  std::filesystem::copy(here / "pending_rows_v1" / TypeParam::kName, job.checkpoints.root());
  job.run(Longer{"Cork", "Diss", 2, "Eve"}, IO::write(job.prefix()), true);
  EXPECT_THAT((job.rows<IO, Longer>()),
              ElementsAre(to_json(Longer{"Ayr", "Bath", 1}), to_json(Longer{"Cork", "Diss", 2, "Eve"})));
}

TEST(PendingParquetRows, AreMatchedByNameAtAnyDepth) {
  const Job job;
  job.change<ParquetIO>(Route{{{"Ayr", "Bath", 1}}, {{"none", {}}, {"rain", Trip{"Cork", "Diss", 2}}}}, NewRoute{});
  const NewRoute converted{{{"none", {}}, {"rain", Swapped{"Diss", "Cork", 2}}}, {{2.5, 1, "Ayr"}}};
  EXPECT_EQ((job.rows<ParquetIO, NewRoute>()), sorted(Strings{to_json(converted), to_json(NewRoute{})}));
}

struct Fare {
  std::chrono::sys_time<std::chrono::nanoseconds> time;
  Decimal price;
};

struct FareInCents {
  std::chrono::sys_time<std::chrono::nanoseconds> time;
  Decimal price;

  static void describe(Schema<FareInCents>& schema) { schema[&FareInCents::price].decimals(2); }
};

TEST(PendingParquetRows, KeepTheirValuesWhenADecimalsPlacesChange) {
  const Job job;
  const std::chrono::sys_time<std::chrono::nanoseconds> time(5'000ns);
  job.change<ParquetIO>(Fare{time + 999ns, Decimal("1.125")}, FareInCents{time, Decimal("2.5")});
  EXPECT_THAT((job.rows<ParquetIO, Fare>("*-part-00001.*")), ElementsAre(to_json(Fare{time, Decimal("1.125")})));
  EXPECT_THAT((job.rows<ParquetIO, Fare>("*-of-00001.*")), ElementsAre(to_json(Fare{time, Decimal("2.5")})));
}

struct Reading {
  std::chrono::sys_time<std::chrono::nanoseconds> t;
  std::optional<double> v;
};

// Checkpoints hold these bytes, so they mean the same whatever kinds are added, and whatever unit files are given.
TEST(PendingParquetRows, AreStoredAsTheyAlwaysWere) {
  using namespace std::string_literals;
  FileSink sink;
  std::string packed;
  const auto encode = detail::ParquetRows::encoder<Reading>(sink);
  encode(Reading{decltype(Reading::t)(0x0102ns), std::nullopt}, packed);
  EXPECT_EQ(packed, "\2\1\0\0\0\0\0\0\0"s);
  EXPECT_EQ(sink.layout, "\0\14\0\0\2\1t\7\10\1\0\1v\11\0\0\1\0\3\10\0\0"s);
}

TEST(PendingCsvRows, TakeANewDelimiter) {
  const Job job;
  job.run(Trip{"A|yr", "Bath", 1}, CsvIO::write(job.prefix()), false);
  job.run(Trip{"Cork", "Diss", 2}, CsvIO::write(job.prefix(), {.delimiter = '|'}), true);
  EXPECT_EQ(job.output.read(job.output.names().at(0)), "from|to|km\n\"A|yr\"|Bath|1\nCork|Diss|2\n");
}

TEST(PendingCsvRows, StayCsvInASinkOfAnotherFormat) {
  const Job job;
  job.run(Trip{"Ayr", "Bath", 1}, CsvIO::write(job.prefix()), false);
  job.run(Trip{"Cork", "Diss", 2}, JsonIO::write(job.prefix()), true);
  EXPECT_THAT((job.rows<CsvIO, Trip>("*.csv")), ElementsAre(to_json(Trip{"Ayr", "Bath", 1})));
  EXPECT_THAT((job.rows<JsonIO, Trip>("*.jsonl")), ElementsAre(to_json(Trip{"Cork", "Diss", 2})));
}

}  // namespace
}  // namespace millrace::test
