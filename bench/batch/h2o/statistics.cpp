// The H2O db-benchmark's tasks that find several statistics of each group.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "job.h"

namespace batch {
namespace {

namespace sums {

struct Row {
  int id6 = 0;
  std::int64_t v1 = 0;
  std::int64_t v2 = 0;
  double v3 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Aggregate::by(&Row::id6).with(mr::Sum::of(&Row::v1), mr::Sum::of(&Row::v2), mr::Sum::of(&Row::v3)))
      .apply(mr::Map([](const mr::KV<int, std::tuple<std::int64_t, std::int64_t, double>>& group) {
        const auto& [v1, v2, v3] = group.value;
        return Row{group.key, v1, v2, v3};
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace sums

namespace medians {

struct Row {
  int id4 = 0;
  int id5 = 0;
  double v3 = 0;
};

struct Summary {
  int id4 = 0;
  int id5 = 0;
  double median_v3 = 0;
  double sd_v3 = 0;
};

Summary summarise(const mr::KV<std::pair<int, int>, mr::Iterable<double>>& group) {
  std::vector<double> values(group.value.begin(), group.value.end());
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);

  const auto upper = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, upper);
  const double lower = values.size() % 2 == 0 ? *std::max_element(values.begin(), upper) : *upper;
  return {group.key.first, group.key.second, std::midpoint(lower, *upper), std::sqrt(squares / count)};
}

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Map([](const Row& row) { return mr::KV{std::pair(row.id4, row.id5), row.v3}; }))
      .apply(mr::GroupByKey())
      .apply(mr::Map(summarise))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace medians

const Job kSums("group_sums", sums::build);
const Job kMedians("group_medians", medians::build);

}  // namespace
}  // namespace batch
