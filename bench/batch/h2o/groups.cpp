// Group-by tasks in the manner of the H2O db-benchmark.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "job.h"

namespace batch {
namespace {

namespace few_keys {

struct Row {
  std::string id1;
  std::int64_t v1 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Map([](const Row& row) { return mr::KV{row.id1, row.v1}; }))
      .apply(mr::Sum::per_key())
      .apply(mr::Map([](const mr::KV<std::string, std::int64_t>& sum) { return Row{sum.key, sum.value}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace few_keys

namespace string_keys {

struct Row {
  std::string id3;
  int v1 = 0;
  int v2 = 0;
  double v3 = 0;
};

struct Totals {
  std::int64_t count = 0;
  std::int64_t sum_v1 = 0;
  int min_v2 = std::numeric_limits<int>::max();
  int max_v2 = std::numeric_limits<int>::min();
  double sum_v3 = 0;
};

struct Summary {
  std::string id3;
  std::int64_t sum_v1 = 0;
  int min_v2 = 0;
  int max_v2 = 0;
  double mean_v3 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Map([](const Row& row) { return mr::KV{row.id3, Totals{1, row.v1, row.v2, row.v2, row.v3}}; }))
      .apply(mr::Combine::per_key([](const Totals& a, const Totals& b) {
        return Totals{a.count + b.count, a.sum_v1 + b.sum_v1, std::min(a.min_v2, b.min_v2),
                      std::max(a.max_v2, b.max_v2), a.sum_v3 + b.sum_v3};
      }))
      .apply(mr::Map([](const mr::KV<std::string, Totals>& group) {
        const auto& [id3, all] = group;
        return Summary{id3, all.sum_v1, all.min_v2, all.max_v2, all.sum_v3 / static_cast<double>(all.count)};
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace string_keys

namespace many_keys {

struct Row {
  std::string id1;
  std::string id2;
  std::string id3;
  int id4 = 0;
  int id5 = 0;
  int id6 = 0;
  double v3 = 0;
};

struct Key {
  std::string id1;
  std::string id2;
  std::string id3;
  int id4 = 0;
  int id5 = 0;
  int id6 = 0;
};

struct Totals {
  double v3 = 0;
  std::int64_t count = 0;
};

struct Summary {
  std::string id1;
  std::string id2;
  std::string id3;
  int id4 = 0;
  int id5 = 0;
  int id6 = 0;
  double v3 = 0;
  std::int64_t count = 0;
};

struct SumAndCount {
  static Totals create_accumulator() { return {}; }
  static void add_input(Totals& totals, double v3) { merge(totals, {v3, 1}); }
  static void merge(Totals& totals, const Totals& other) {
    totals.v3 += other.v3;
    totals.count += other.count;
  }
  static Totals extract_output(const Totals& totals) { return totals; }
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Map(
          [](const Row& row) { return mr::KV{Key{row.id1, row.id2, row.id3, row.id4, row.id5, row.id6}, row.v3}; }))
      .apply(mr::Combine::per_key(SumAndCount{}))
      .apply(mr::Map([](const mr::KV<Key, Totals>& group) {
        const auto& [key, totals] = group;
        return Summary{key.id1, key.id2, key.id3, key.id4, key.id5, key.id6, totals.v3, totals.count};
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace many_keys

namespace top_two {

struct Row {
  int id6 = 0;
  double v3 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Row>(paths.table("groups.parquet")))
      .apply(mr::Map([](const Row& row) { return mr::KV{row.id6, row.v3}; }))
      .apply(mr::Top::largest_per_key(2))
      .apply(mr::FlatMap([](const mr::KV<int, std::vector<double>>& top, mr::Output<Row>& out) {
        for (const double v3 : top.value) out.emit({top.key, v3});
      }))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace top_two

const Job kFewKeys("group_few_keys", few_keys::build);
const Job kStringKeys("group_string_keys", string_keys::build);
const Job kManyKeys("group_many_keys", many_keys::build);
const Job kTopTwo("top_two_by_key", top_two::build);

}  // namespace
}  // namespace batch
