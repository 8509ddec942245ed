// Writes rows that it makes up to a table.
#include <millrace/sdk/run_main.h>
#include <millrace/transforms/sources.h>

#include "rows.h"

namespace trials {
namespace {

using namespace std::chrono_literals;

struct Options {
  std::string url;
  std::string table = "items";
  std::string rows = "items";
  std::int64_t count = 1'000;
  std::int64_t rate = 0;
  std::int64_t ids = INT64_MAX;
  std::vector<std::string> keys;
  std::optional<std::string> refused;

  void declare(mr::Flags& flags) {
    flags.add("url", url, "Of the database");
    flags.add("table", table, "To write to");
    flags.add("rows", rows, "Their struct: items, later_items, everything or prices");
    flags.add("count", count, "Of items");
    flags.add("rate", rate, "Items in a second. With one, the job is a stream");
    flags.add("ids", ids, "Items' ids come round again after so many");
    flags.add("key", keys, "Upsert by these fields");
    flags.add("refused", refused, "The table for refused rows");
  }
};

/// It is `Item` after a redeploy. Two fields of one type have changed places, and one is new.
struct LaterItem {
  std::string extra;
  std::int64_t version = 0;
  std::int64_t id = 0;
  std::string note;
};

struct Price {
  mr::Decimal amount;
  double rate = 0;
  std::chrono::sys_time<std::chrono::nanoseconds> seen_at;
  std::string label;
};

Everything make_everything() {
  constexpr std::chrono::sys_days kDay{2024y / 2 / 29};
  return {.id = INT64_MIN,
          .flag = true,
          .small = -32'768,
          .huge = UINT64_MAX,
          .single = 1.5F,
          .number = 0.1 + 0.2,
          .amount = mr::Decimal("-1234567890123456789012345678.0123456789"),
          .text = "a\tb\n\\.\n\\N 'é😀\"\r",
          .data = mr::Bytes(std::string("\0\xFF\\", 3)),
          .document = mr::RawJson{R"({"a": [1, "\n"]})"},
          .zoned = kDay + 23h + 1us,
          .plain = kDay - 1us,
          .day = kDay,
          .span = -(49h + 5us),
          .token = "00000000-0000-0000-0000-0000000000AB",
          .words = {{"NULL", std::nullopt, "", "{a,\"b\\}"}},
          .blobs = {{mr::Bytes("\\\"")}},
          .counts = {{1, -2}}};
}

void build(mr::Pipeline& p, const Options& options) {
  mr::postgres::Write write = mr::PostgresIO::write(options.url, options.table);
  if (!options.keys.empty()) write = write.upserting(options.keys);
  if (options.refused) write = write.with_refused_rows_in(*options.refused);

  if (options.rows == "everything") {
    p | mr::GenerateSequence(0, 2) |
        mr::Map([](std::int64_t number) { return number == 0 ? Everything{} : make_everything(); }) | write;
    return;
  }
  if (options.rows == "prices") {
    const std::chrono::sys_time<std::chrono::nanoseconds> time{1'500'000'999ns};
    const std::vector<Price> prices{{mr::Decimal("1.25"), 0.5, time, "fits"},
                                    {mr::Decimal("1.255"), 0.5, time, "amount"},
                                    {mr::Decimal("1"), 1e-7, time, "rate"},
                                    {mr::Decimal("1"), 0.5, time + 1ms, "time"},
                                    {mr::Decimal("1"), 0.5, time, std::string("zero\0", 5)},
                                    {mr::Decimal("1"), 0.5, time, "latin\xE9"}};
    p | mr::Create(prices) | write;
    return;
  }

  const mr::PCollection<std::int64_t> numbers =
      options.rate > 0 ? p | mr::GenerateSequence::from(0).to(options.count).with_rate(options.rate / 100, 10ms)
                       : p | mr::GenerateSequence(0, options.count);
  const auto make_item = [ids = options.ids](std::int64_t number) {
    return Item{number % ids, number, "note " + std::to_string(number)};
  };
  if (options.rows == "items") {
    numbers | mr::Map(make_item) | write;
  } else {
    numbers | mr::Map([make_item](std::int64_t number) {
      const Item item = make_item(number);
      return LaterItem{"later", item.version, item.id, item.note};
    }) | write;
  }
}

}  // namespace
}  // namespace trials

int main(int argc, char** argv) { return millrace::run_main<trials::Options>(argc, argv, trials::build); }
