// Random operations on every kind of collection, against the standard containers, with pages of a few values each. The
// key's entry is evicted, checkpointed and resumed between them, as a lane would do it.
#include <random>

#include "state/batch_codec.h"
#include "state/page_store.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

/// Its order ignores the note, so equal keys may have different bytes.
struct Tagged {
  int id = 0;
  std::string note{};

  friend bool operator<(const Tagged& a, const Tagged& b) { return a.id < b.id; }
  friend bool operator==(const Tagged& a, const Tagged& b) { return a.id == b.id; }
};

struct Cells {
  BagState<std::string> bag{"bag"};
  BagState<bool> flags{"flags"};
  OrderedMapState<int, std::string> map{"map"};
  SetState<Tagged> set{"set"};
  OrderedListState<int> list{"list"};
  EventTimerFamily timers{"timers"};
};

/// One key of a stateful step, with its pages.
template <class State>
class OneKey {
 public:
  explicit OneKey(stage::PageStore::Limits limits) : limits_(limits) {
    const detail::StateDeclaration declaration(layout_, cursor_);
    state_ = std::make_unique<State>();
    start_afresh();
    entry_ = std::make_unique<stage::UserStateEntry>(layout_, &pages_->store(0));
  }

  struct Checkpoint {
    std::string entry;
    std::vector<Extent> segments;
  };

  /// Ends the present call, and starts another.
  State& call() {
    pages_->store(0).end_call();
    pages_->start_task(file_);
    cursor_ = {.layout = &layout_, .entry = entry_.get(), .state = &entry_->open({}, kMinTimestamp), .stamp = &stamp_};
    return *state_;
  }

  stage::TimerSet* timers() const { return cursor_.state->timers.get(); }
  const stage::StateLayout& layout() const { return layout_; }
  state::LanePages& pages() { return *pages_; }
  std::size_t resident_bytes() const { return entry_->bytes() + pages_->bytes(); }
  std::uint64_t bytes_written() const { return file_.bytes_written(); }

  void evict() {
    load(encode_entry(stage::PageOut::kEviction), {});
    pages_->spill();
    while (pages_->wants_compaction()) pages_->compact();
  }

  /// `meanwhile` runs after the entry is encoded, and before the snapshot is whole.
  Checkpoint checkpoint(const std::function<void()>& meanwhile = [] {}) {
    pages_->begin_snapshot();
    Checkpoint saved{encode_entry(stage::PageOut::kCheckpoint), {}};
    meanwhile();
    pages_->finish_snapshot([&saved](std::uint32_t, const Extent& segment) { saved.segments.push_back(segment); });
    return saved;
  }

  template <class Saved>
  void resume(const Saved& saved, const stage::Evolutions& evolutions = {}) {
    start_afresh();
    for (const Extent& segment : saved.segments) pages_->restore(0, segment);
    load(saved.entry, evolutions);
    pages_->confirm(0, *entry_);
    pages_->finish_restore();
  }

 private:
  void start_afresh() {
    entry_.reset();
    pages_ = std::make_unique<state::LanePages>(limits_, 4 * limits_.cell_bytes);
    pages_->start_task(file_);
  }

  std::string encode_entry(stage::PageOut reason) {
    entry_->page_out(reason);
    Encoder out;
    entry_->encode(out);
    return std::string(out.bytes());
  }

  void load(const std::string& bytes, const stage::Evolutions& evolutions) {
    Decoder in(bytes);
    entry_ = std::make_unique<stage::UserStateEntry>(layout_, &pages_->store(0), in, evolutions);
    in.expect_end();
  }

  stage::PageStore::Limits limits_;
  SpillWriter file_{""};
  stage::StateLayout layout_;
  stage::StateCursor cursor_;
  Stamp stamp_;
  std::unique_ptr<State> state_;
  std::unique_ptr<state::LanePages> pages_;
  std::unique_ptr<stage::UserStateEntry> entry_;
};

struct Model {
  std::vector<std::string> bag;
  std::vector<bool> flags;
  std::map<int, std::string> map;
  std::set<Tagged> set;
  std::multimap<Timestamp, int> list;
  std::map<std::string, Timestamp> timers;
};

using ListItems = std::vector<std::pair<Timestamp, int>>;

ListItems items_of(const OrderedListState<int>::Range& range) {
  ListItems items;
  for (const auto [time, value] : range) items.emplace_back(time, value);
  return items;
}

class RandomUse {
 public:
  explicit RandomUse(std::uint64_t seed)
      : random_(seed),
        key_({.page_bytes = std::size_t{64} << (seed % 3), .cell_bytes = std::size_t{2048} << (seed % 4)}),
        spread_(seed % 2 == 0 ? 300 : 3000) {}

  void run(int steps) {
    for (int step = 0; step < steps && !::testing::Test::HasFailure(); ++step) {
      change();
      if (one_in(60)) key_.evict();
      if (one_in(400)) lose_some_changes();
      if (one_in(400)) compare_all();
    }
    compare_all();
    EXPECT_TRUE(has_had_pages_);
    Cells& state = key_.call();
    EXPECT_EQ(state.bag.take(), model_.bag);
    state.flags.clear();
    state.map.erase_before(spread_);
    for (const Tagged& member : model_.set) state.set.erase(member);
    state.list.clear();
    for (const auto& [tag, time] : model_.timers) state.timers.clear(tag);
    EXPECT_FALSE(key_.pages().has_pages(0));
  }

 private:
  int below(int end) { return static_cast<int>(random_() % static_cast<std::uint64_t>(end)); }
  bool one_in(int odds) { return below(odds) == 0; }
  std::string text() {
    return std::string(static_cast<std::size_t>(below(one_in(50) ? 600 : 20)), static_cast<char>(below(99)));
  }

  void change() {
    Cells& state = key_.call();
    use_bags(state);
    use_map(state);
    use_set(state);
    use_list(state);
    use_timers(state);
    has_had_pages_ = has_had_pages_ || key_.pages().has_pages(0);
  }

  void lose_some_changes() {
    const Model before = model_;
    key_.resume(key_.checkpoint([this] {
      for (int i = 0; i < 30; ++i) change();
      key_.evict();
    }));
    model_ = before;
  }

  void use_bags(Cells& state) {
    state.bag.add(model_.bag.emplace_back(text()));
    model_.flags.push_back(one_in(2));
    state.flags.add(model_.flags.back());
    const auto position = static_cast<std::size_t>(below(static_cast<int>(model_.bag.size())));
    EXPECT_EQ(state.bag.read()[position], model_.bag[position]);
    if (one_in(1500)) {
      EXPECT_EQ(state.bag.take(), std::exchange(model_.bag, {}));
    }
  }

  void use_map(Cells& state) {
    using Item = std::optional<std::pair<int, std::string>>;
    auto& map = model_.map;
    const auto item_at = [&map](auto item) { return item == map.end() ? Item() : Item(*item); };
    const int key = below(spread_);
    const int end = key + below(one_in(8) ? spread_ / 2 : 10);
    if (one_in(3)) {
      state.map.erase(key);
      map.erase(key);
    } else {
      state.map.put(key, map[key] = text());
    }
    if (one_in(30)) {
      using Items = std::map<int, std::string>;
      const auto range = state.map.read_range(key, end);
      EXPECT_EQ(Items(range.begin(), range.end()), Items(map.lower_bound(key), map.lower_bound(end)));
    }
    if (one_in(60)) {
      state.map.erase_range(key, end);
      map.erase(map.lower_bound(key), map.lower_bound(end));
    }
    for (int left = one_in(500) ? 80 : 0; left > 0 && !map.empty(); --left) {
      const auto edge = key % 2 == 0 ? map.begin() : std::prev(map.end());
      EXPECT_EQ(key % 2 == 0 ? state.map.first() : state.map.last(), Item(*edge));
      state.map.erase(edge->first);
      map.erase(edge);
    }
    if (one_in(2000)) {
      EXPECT_EQ(state.map.size(), map.size());
    }
    const int probe = below(spread_);
    EXPECT_EQ(state.map.find(probe), map.contains(probe) ? std::optional(map.at(probe)) : std::nullopt);
    if (!one_in(4)) return;
    const auto above = map.upper_bound(probe);
    EXPECT_EQ(state.map.floor(probe), above == map.begin() ? Item() : item_at(std::prev(above)));
    EXPECT_EQ(state.map.ceiling(probe), item_at(map.lower_bound(probe)));
  }

  void use_set(Cells& state) {
    const Tagged member{below(spread_), text()};
    if (one_in(3)) {
      state.set.erase(member);
      model_.set.erase(member);
    } else {
      EXPECT_EQ(state.set.insert(member), model_.set.insert(member).second);
    }
  }

  void use_list(Cells& state) {
    auto& list = model_.list;
    const Timestamp time = at((++added_ / 2) + below(20));
    state.list.add(time, added_);
    list.emplace(time, added_);
    const Timestamp from = time - Duration(below(400));
    if (one_in(10)) {
      const auto above = list.upper_bound(from);
      const auto floor = state.list.floor(from);
      EXPECT_EQ(floor ? floor->value : 0, above == list.begin() ? 0 : std::prev(above)->second);
      const Timestamp to = from + Duration(10);
      EXPECT_EQ(items_of(state.list.read_range(from, to)), ListItems(list.lower_bound(from), list.lower_bound(to)));
    }
    if (one_in(200)) {
      state.list.erase_before(from);
      list.erase(list.begin(), list.lower_bound(from));
    }
  }

  void use_timers(Cells& state) {
    const std::string tag = std::to_string(below(spread_));
    state.timers.set(tag, model_.timers[tag] = at(below(1000)));
    for (int left = one_in(200) ? 50 : 0; left > 0 && !model_.timers.empty(); --left) {
      const auto next = std::ranges::min_element(model_.timers, {}, [](const auto& each) { return each.second; });
      const stage::TimerSet::Timer* first = key_.timers()->first(TimeDomain::kEventTime);
      ASSERT_NE(first, nullptr);
      EXPECT_EQ(std::pair(first->tag, first->time), std::pair(next->first, next->second));
      state.timers.clear(next->first);
      model_.timers.erase(next);
    }
    EXPECT_EQ(key_.timers()->count(TimeDomain::kEventTime), model_.timers.size());
  }

  void compare_all() {
    const Cells& state = key_.call();
    EXPECT_TRUE(state.bag.read() == model_.bag);
    EXPECT_TRUE(state.flags.read() == model_.flags);
    EXPECT_TRUE(state.map.read() == model_.map);
    EXPECT_TRUE(std::equal(state.set.read().rbegin(), state.set.read().rend(), model_.set.rbegin(), model_.set.rend()));
    EXPECT_EQ(items_of(state.list.read()), ListItems(model_.list.begin(), model_.list.end()));
    EXPECT_EQ(state.map.empty(), model_.map.empty());
  }

  std::mt19937_64 random_;
  OneKey<Cells> key_;
  int spread_;
  Model model_;
  int added_ = 0;
  bool has_had_pages_ = false;
};

TEST(PagedCells, AgreeWithTheStandardContainers) {
  for (std::uint64_t seed = 0; seed < random_cases(4); ++seed) {
    SCOPED_TRACE(seed);
    RandomUse(seed).run(1500);
  }
}

constexpr stage::PageStore::Limits kSmallLimits{.page_bytes = 1024, .cell_bytes = 8192};

TEST(PagedCells, StayWithinTheirLimitInOneCallAndCheckpointOnlyWhatChanged) {
  constexpr int kCount = 3000;
  constexpr std::size_t kValueBytes = 500;
  OneKey<Cells> key(kSmallLimits);
  Cells& state = key.call();
  for (int i = 0; i < kCount; ++i) {
    state.bag.add(std::string(kValueBytes, 'b'));
    state.map.put(i * 7919 % kCount, std::string(kValueBytes, 'm'));
  }
  constexpr std::size_t kTotal = 2 * kValueBytes * kCount;
  EXPECT_LT(key.resident_bytes(), kTotal / 20);
  key.checkpoint();

  const std::uint64_t before = key.bytes_written();
  key.call().bag.add("one more");
  key.call().map.put(17, "changed");
  const std::size_t entry_bytes = key.checkpoint().entry.size();
  EXPECT_LT(key.bytes_written() - before + entry_bytes, kTotal / 100);
}

TEST(PagedCells, ServeCodeThatWasWrittenForTheStandardContainers) {
  OneKey<Cells> key(kSmallLimits);
  Cells& state = key.call();
  for (int i = 0; i < 20; ++i) state.map.put(i, "short");
  // This takes the map to pages in the middle of the loop.
  int visited = 0;
  for (const auto& [number, value] : state.map.read()) {
    state.map.put(number, std::string(1000, 'x'));
    EXPECT_EQ(number, visited++);
  }
  EXPECT_EQ(visited, 20);
  EXPECT_TRUE(key.pages().has_pages(0));
  for (auto each = state.map.read().begin(); each != state.map.read().end();) {
    const int number = each++->first;
    if (number > 1) state.map.erase(number);
  }
  auto copy = state.map.read();
  copy[5] = "five";
  const std::map<int, std::string> converted = copy;
  EXPECT_EQ(converted.size(), 3);
  EXPECT_EQ(state.map.read().size(), 2);

  const auto name = [](int number) { return fmt::format("a name that is not short: {:05}", number); };
  for (int i = 0; i < 5000; ++i) key.call().bag.add(name((i + 2500) % 5000));
  const std::string& front = state.bag.read().front();
  const std::string& greatest = *std::max_element(state.bag.read().begin(), state.bag.read().end());
  EXPECT_EQ(front, name(2500));
  EXPECT_EQ(greatest, name(4999));
  std::vector<std::string> assigned;
  assigned = state.bag.read();
  auto all = state.bag.read();
  state.bag.clear();
  std::ranges::sort(all);
  EXPECT_TRUE(all == sorted(assigned));
}

TEST(PagedCells, OrderEncodedIntegersAsTheirValues) {
  const auto check = []<class T>(std::initializer_list<T> ascending) {
    for (const T a : ascending) {
      for (const T b : ascending) {
        const int order = detail::compare_encoded<T>(detail::encoded(a).bytes(), detail::encoded(b).bytes());
        EXPECT_EQ(order <=> 0, a <=> b) << a << " and " << b;
      }
    }
  };
  check.operator()<Number>({INT64_MIN, -300, -129, -1, 0, 1, 127, 128, 129, 256, INT64_MAX});
  check.operator()<int>({INT32_MIN, -1, 0, INT32_MAX});
  check.operator()<std::uint64_t>({0, 200, INT64_MAX, UINT64_MAX - 1, UINT64_MAX});
}

struct Point {
  int x = 0;
  int y = 0;
  friend auto operator<=>(const Point&, const Point&) = default;
};

struct Swapped {
  int y = 0;
  int z = 7;
  int x = 0;
  friend auto operator<=>(const Swapped&, const Swapped&) = default;
};

struct OnlyX {
  int x = 0;
  friend auto operator<=>(const OnlyX&, const OnlyX&) = default;
};

template <class T, class Member>
struct PointCells {
  BagState<T> bag{"bag"};
  MapState<T, T> map{"map"};
  SetState<Member> set{"set"};
};

TEST(PagedCells, FollowAStructThatHasEvolvedEvenIfItSortsDifferently) {
  OneKey<PointCells<Point, Point>> before(kSmallLimits);
  std::vector<Swapped> bag;
  std::map<Swapped, Swapped> map;
  for (int i = 0; i < 2000; ++i) {
    auto& state = before.call();
    state.bag.add({i, -i});
    bag.push_back({.y = -i, .x = i});
    state.map.put({i, -i}, {i, 1});
    map[bag.back()] = {.y = 1, .x = i};
    state.set.insert({i % 3, i});
  }
  for (int i = 0; i < 2000; i += 7) {
    before.call().map.erase({i, -i});
    map.erase({.y = -i, .x = i});
    before.call().set.erase({i % 3, i});
  }

  OneKey<PointCells<Swapped, OnlyX>> after(kSmallLimits);
  stage::Evolutions evolutions;
  for (const auto& [name, coder] : before.layout().schemas()) {
    evolutions.emplace(name, detail::Evolution(detail::StoredCoder::of(coder), after.layout().schemas().at(name)));
    ASSERT_TRUE(evolutions.at(name).is_possible());
  }
  after.resume(before.checkpoint(), evolutions);
  after.resume(after.checkpoint());
  EXPECT_TRUE(after.call().bag.read() == bag);
  EXPECT_TRUE(after.call().map.read() == map);
  EXPECT_THAT(std::set<OnlyX>(after.call().set.read()), ElementsAre(OnlyX{0}, OnlyX{1}, OnlyX{2}));
}

TEST(StoredBatches, KeepHowManyElementsEachRowStandsFor) {
  stage::Batch batch(detail::element_type<Number>());
  batch.values.reserve(3);
  for (Number row = 0; row < 3; ++row) batch.values.emplace<Number>(row);
  batch.stamps.extend(3, {.time = at(1), .window = window_from(0, 10)});
  batch.stamps.set_weight(0, 500);
  batch.stamps.set_weight(1, 2);
  SpillWriter file("");
  stage::Batch loaded = state::load_batch(state::store_batch(batch, file), batch.values.type());
  EXPECT_EQ(loaded.stamps[0], batch.stamps[0]);
  EXPECT_EQ(loaded.take_front(1).stamps.weight(0), 500);
  EXPECT_EQ(loaded.stamps.weight(0), 2);
  EXPECT_EQ(loaded.stamps.weight(1), 1);
}

}  // namespace
}  // namespace millrace::test
