// Join tasks in the manner of the H2O db-benchmark.
#include <string>
#include <tuple>
#include <utility>

#include "job.h"

namespace batch {
namespace {

namespace medium {

struct Fact {
  int id2 = 0;
  int id3 = 0;
  double v1 = 0;
};

struct Dimension {
  int id2 = 0;
  std::string id5;
  double v2 = 0;
};

struct Joined {
  int id3 = 0;
  std::string id5;
  double v1 = 0;
  double v2 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto facts = p | mr::ParquetIO::read<Fact>(paths.table("facts.parquet")) | mr::WithKeys(&Fact::id2);
  const auto dimensions =
      p | mr::ParquetIO::read<Dimension>(paths.table("medium.parquet")) | mr::WithKeys(&Dimension::id2);
  const auto to_row = [](const mr::KV<int, std::pair<Fact, Dimension>>& row) {
    const auto& [fact, dimension] = row.value;
    return Joined{fact.id3, dimension.id5, fact.v1, dimension.v2};
  };
  std::tuple(facts, dimensions) | mr::Join::inner() | mr::Map(to_row) | mr::ParquetIO::write(paths.output);
}

}  // namespace medium

namespace big {

struct Fact {
  int id2 = 0;
  int id3 = 0;
  double v1 = 0;
};

struct Other {
  int id3 = 0;
  double v2 = 0;
};

struct Joined {
  int id2 = 0;
  int id3 = 0;
  double v1 = 0;
  double v2 = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto facts = p | mr::ParquetIO::read<Fact>(paths.table("facts.parquet")) | mr::WithKeys(&Fact::id3);
  const auto others = p | mr::ParquetIO::read<Other>(paths.table("big.parquet")) | mr::WithKeys(&Other::id3);
  const auto to_row = [](const mr::KV<int, std::pair<Fact, Other>>& row) {
    const auto& [fact, other] = row.value;
    return Joined{fact.id2, fact.id3, fact.v1, other.v2};
  };
  std::tuple(facts, others) | mr::Join::inner() | mr::Map(to_row) | mr::ParquetIO::write(paths.output);
}

}  // namespace big

const Job kMedium("join_medium", medium::build);
const Job kBig("join_big", big::build);

}  // namespace
}  // namespace batch
