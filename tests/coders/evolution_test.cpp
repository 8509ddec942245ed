#include "millrace/coders/evolution.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "millrace/base/time.h"
#include "millrace/coders/element_type.h"
#include "support/errors.h"

namespace millrace::test {
namespace {

using detail::Evolution;
using detail::StoredCoder;
using ::testing::ElementsAre;

template <class Before, class Now>
Evolution evolution(const detail::FieldChanges& changes = {}) {
  return {StoredCoder::of(coder_tree<Before>()), coder_tree<Now>(), changes};
}

template <class Now, class Before>
std::string evolved(const Before& value, const detail::FieldChanges& changes = {}) {
  const std::string bytes = evolution<Before, Now>(changes).convert_all(detail::encoded(value).bytes(), 1);
  Decoder in(bytes);
  const auto now = decode<Now>(in);
  in.expect_end();
  return detail::printed(now);
}

template <class Before, class Now>
std::string obstacle_between() {
  return evolution<Before, Now>().obstacle().value_or(Evolution::Obstacle{}).cause;
}

struct LowHigh {
  int low;
  int high;
};

struct HighLow {
  int high;
  int low;
};

struct Low {
  int low;
};

class Listed {
 public:
  MILLRACE_FIELDS(high_, this->unit_, low_)

 private:
  int high_ = 0;
  int low_ = 0;
  std::string unit_ = "m";
};

TEST(FieldNames, AreFoundInAnyPlainStructOrListedClass) {
  struct Local {
    const double ratio;
    LowHigh range_;
  };
  EXPECT_THAT(StoredCoder::of(coder_tree<Local>()).fields, ElementsAre("ratio", "range"));
  EXPECT_THAT(StoredCoder::of(coder_tree<Listed>()).fields, ElementsAre("high", "unit", "low"));
  EXPECT_THAT(StoredCoder::of(coder_tree<std::tuple<int, int>>()).fields, ElementsAre());
  EXPECT_THAT(detail::names_in_list("Base<A, B>::x, y, y_"), ElementsAre("Base<A,B>::x", "y", "y_"));
}

template <class T>
using Nested = std::tuple<std::vector<T>, std::optional<T>, std::variant<int, T>, std::array<T, 1>, std::map<int, T>>;

TEST(Evolution, MatchesFieldsByNameAtAnyDepth) {
  const LowHigh range{1, 2};
  const HighLow swapped{2, 1};
  EXPECT_EQ(evolved<Nested<HighLow>>(Nested<LowHigh>{{range}, range, range, {range}, {{0, range}}}),
            detail::printed(Nested<HighLow>{{swapped}, swapped, swapped, {swapped}, {{0, swapped}}}));
  EXPECT_EQ(evolved<Listed>(range), "{2, \"m\", 1}");
  EXPECT_TRUE((evolution<Nested<Listed>, Nested<Listed>>().is_unchanged()));
}

TEST(Evolution, ReadsPastARemovedFieldOfAnyType) {
  struct Everything {
    std::tuple<bool, float, double, std::string, Bytes, std::int64_t, Timestamp, Duration> scalars;
    Nested<LowHigh> containers;
    int low;
  };
  const Everything all{{true, 1.F, 2., "text", Bytes("bytes"), -1, Timestamp(Duration(5)), Duration(300)},
                       {{{1, 2}}, LowHigh{}, LowHigh{}, {}, {{0, {}}}},
                       7};
  EXPECT_EQ(evolved<Low>(all), "{7}");
  EXPECT_THAT((evolution<Everything, Low>().lost_fields()), ElementsAre("scalars", "containers"));
}

TEST(Evolution, FollowsAStructThatContainsItself) {
  struct Tree {
    int id;
    std::vector<Tree> children;
    std::vector<Tree> spares;
  };
  struct Pruned {
    std::vector<Pruned> children;
    int id;
  };
  EXPECT_EQ(evolved<Pruned>(Tree{1, {Tree{2, {}, {}}}, {Tree{3, {Tree{}}, {}}}}), "{[{[], 2}], 1}");
  EXPECT_TRUE((evolution<Tree, Tree>().is_unchanged()));
}

TEST(Evolution, MatchesFieldsWithoutNamesByPosition) {
  EXPECT_EQ((evolved<HighLow>(std::tuple(1, 2))), "{1, 2}");
  EXPECT_EQ((evolved<HighLow>(std::tuple(1))), "{1, 0}");
  EXPECT_THAT((obstacle_between<std::tuple<int, int>, Low>()), Mentions("only be added at the end"));
}

TEST(Evolution, NeverGuessesWhetherAFieldWasRenamed) {
  struct Renamed {
    int top;
    int low;
  };
  struct Replaced {
    std::string note;
    int low;
  };
  EXPECT_THAT((obstacle_between<LowHigh, Renamed>()), Mentions("high is gone", "top is new"));
  EXPECT_EQ(evolved<Renamed>(LowHigh{1, 2}, {.renamed = {"high=top"}}), "{2, 1}");
  EXPECT_EQ(evolved<Renamed>(LowHigh{1, 2}, {.dropped = {"high"}}), "{0, 1}");
  EXPECT_EQ(evolved<Replaced>(LowHigh{1, 2}), "{\"\", 1}");
  EXPECT_EQ(evolved<HighLow>(LowHigh{1, 2}, {.renamed = {"high=low"}, .dropped = {"high"}}), "{2, 1}");
}

TEST(Evolution, RefusesWhatWouldMisreadOrMergeValues) {
  struct Windowed {
    Window window;
    int low;
  };
  EXPECT_THAT((obstacle_between<Windowed, Low>()), Mentions("window is gone", "its coder"));
  EXPECT_THAT((obstacle_between<Windowed, std::vector<Low>>()), Mentions("where it now has"));

  struct WideKey {
    int low;
    int high;
    bool operator<(const WideKey& other) const { return std::pair(low, high) < std::pair(other.low, other.high); }
  };
  struct NarrowKey {
    int low;
    bool operator<(const NarrowKey& other) const { return low < other.low; }
  };
  EXPECT_THAT((obstacle_between<std::map<WideKey, int>, std::map<NarrowKey, int>>()), Mentions("a map's key"));
  EXPECT_TRUE((evolution<std::map<int, WideKey>, std::map<int, NarrowKey>>().is_possible()));
}

}  // namespace
}  // namespace millrace::test
