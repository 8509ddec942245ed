// Jobs on clicks, by their visitors' names.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "job.h"

namespace batch {
namespace {

struct Click {
  std::string visitor;
  mr::Timestamp time;
};

namespace enrich_clicks {

struct Member {
  std::string visitor;
  std::string country;
};

struct MemberClick {
  std::string visitor;
  mr::Timestamp time;
  std::optional<std::string> country;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto clicks = p | mr::ParquetIO::read<Click>(paths.table("clicks.parquet")) |
                      mr::Map([](const Click& click) { return mr::KV{click.visitor, click.time}; });
  const auto countries = p | mr::CsvIO::read<Member>(paths.table("members.csv")) |
                         mr::Map([](const Member& member) { return mr::KV{member.visitor, member.country}; });
  (std::tuple(clicks, countries) | mr::Join::left_outer())
      .apply(mr::Map([](const mr::KV<std::string, std::pair<mr::Timestamp, std::optional<std::string>>>& row) {
        return MemberClick{row.key, row.value.first, row.value.second};
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace enrich_clicks

namespace daily_visitors {

using Day = std::chrono::sys_days;

struct Visitors {
  Day day;
  std::int64_t visitors = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Click>(paths.table("clicks.parquet")))
      .apply(mr::Map(
          [](const Click& click) { return mr::KV{std::chrono::floor<std::chrono::days>(click.time), click.visitor}; }))
      .apply(mr::Distinct())
      .apply(mr::Count::per_key())
      .apply(mr::Map([](const mr::KV<Day, std::int64_t>& count) { return Visitors{count.key, count.value}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace daily_visitors

namespace longest_pauses {

struct Pause {
  std::string visitor;
  std::int64_t milliseconds = 0;
};

Pause longest_pause(const mr::KV<std::string, mr::Iterable<mr::Timestamp>>& times) {
  mr::Duration longest{};
  for (mr::Timestamp previous = *times.value.begin(); const mr::Timestamp time : times.value)
    longest = std::max(longest, time - std::exchange(previous, time));
  return {times.key, longest.count()};
}

void build(mr::Pipeline& p, const Paths& paths) {
  p | mr::ParquetIO::read<Click>(paths.table("clicks.parquet")) |
      mr::Map([](const Click& click) { return mr::KV{click.visitor, click.time}; }) | mr::GroupByKey() |
      mr::SortValues() | mr::Map(longest_pause) | mr::ParquetIO::write(paths.output);
}

}  // namespace longest_pauses

const Job kEnrichClicks("enrich_clicks", enrich_clicks::build);
const Job kDailyVisitors("daily_visitors", daily_visitors::build);
const Job kLongestPauses("longest_pauses", longest_pauses::build);

}  // namespace
}  // namespace batch
