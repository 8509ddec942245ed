// A restriction's output stays in order as far as the next keyed step, whatever queues lie between.
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using Update = KV<Number, Number>;  // A key, and a version that rises.

constexpr Number kUpdates = 600;

/// Emits each update that is older than one before it, and the last version.
struct CheckOrder {
  struct State {
    ValueState<Number> latest{"latest"};
  };

  static void process(const Update& update, State& state, Output<Update>& out) {
    if (update.value < state.latest.edit() || update.value == kUpdates - 1) out.emit(update);
    state.latest.write(std::max(update.value, state.latest.edit()));
  }
};

/// Takes longer over some updates, so that another worker would overtake them.
Update dawdle(const Update& update) {
  if (update.value % 16 == 0) std::this_thread::sleep_for(1ms);
  return update;
}

PCollection<Update> updates_of(Pipeline& p, Number key) {
  return p | GenerateSequence::from(0).to(kUpdates).with_timestamps(at) |
         Map([key](Number x) { return Update{key, x}; });
}

const PipelineOptions kSeveralWorkers{.workers = 4, .tuning = {.batch_size = 8}};

TEST(Order, IsKeptThroughFlattens) {
  Pipeline p(kSeveralWorkers);
  const auto two = PCollectionList(updates_of(p, 1), updates_of(p, 2)) | Flatten() | Map(dawdle);
  const auto three = PCollectionList(two, updates_of(p, 3)) | Flatten() | Map(dawdle);
  EXPECT_THAT(run_sorted(p, three | ParDo(CheckOrder{})),
              ElementsAre(Update{1, kUpdates - 1}, Update{2, kUpdates - 1}, Update{3, kUpdates - 1}));
}

TEST(Order, IsKeptThroughAStepWithStableInput) {
  Pipeline p(kSeveralWorkers);
  EXPECT_THAT(run_sorted(p, updates_of(p, 1) | Map(dawdle).with_stable_input() | ParDo(CheckOrder{})),
              ElementsAre(Update{1, kUpdates - 1}));
}

/// Waits for a side input in windows of 100 ms, and then returns to the global window.
PCollection<Update> after_side_input(const PCollection<Update>& updates, const PCollection<Number>& side) {
  const auto view = side | WindowInto(FixedWindows(100ms)) | AsList();
  return updates | WindowInto(FixedWindows(100ms)) |
         Map([](const Update& update, const std::vector<Number>&) { return dawdle(update); }).with_side_inputs(view) |
         WindowInto(GlobalWindows());
}

TEST(Order, IsKeptThroughAnUnboundedSideInput) {
  Pipeline p(kSeveralWorkers);
  const auto side = p | GenerateSequence::from(0).to(kUpdates).with_timestamps(at);
  EXPECT_THAT(run_sorted(p, after_side_input(updates_of(p, 1), side) | ParDo(CheckOrder{})),
              ElementsAre(Update{1, kUpdates - 1}));
}

TEST(Order, IsKeptEvenIfALaterElementsWindowIsReadyFirst) {
  const Channel<Update> updates;
  const Channel<Number> side;
  Pipeline p(kSeveralWorkers);
  const auto checked = after_side_input(p | updates.read(), p | side.read()) | ParDo(CheckOrder{});
  updates.push({1, 5}, at(150));
  updates.push({1, kUpdates - 1}, at(50));
  updates.close();
  side.close();
  EXPECT_THAT(run_sorted(p, checked), ElementsAre(Update{1, kUpdates - 1}));
}

TEST(Order, PutsRestoredElementsBeforeNewOnes) {
  const Scratch folder;
  std::vector<Update> found;
  for (const Number first : {Number{0}, kUpdates / 2}) {
    const Channel<Update> updates;
    const Channel<Number> side;
    PipelineOptions options = kSeveralWorkers;
    options.checkpoint_dir = folder.root();
    Pipeline p(options);
    after_side_input(p | named("Updates", updates.read()), p | named("Side", side.read())) | ParDo(CheckOrder{}) |
        Callback([&found](const Update& update) { found.push_back(update); });
    for (Number version = first; version < first + (kUpdates / 2); ++version) updates.push({1, version}, at(0));
    const PipelineResult job = p.run();
    if (first == 0) {
      job.stop();
    } else {
      job.drain();
    }
    job.wait_until_finish(kPatience);
  }
  EXPECT_THAT(found, ElementsAre(Update{1, kUpdates - 1}));
}

TEST(Order, StillLetsSeparateSourcesRunAtOnceAfterAFlatten) {
  Rendezvous both(2);
  Pipeline p(kSeveralWorkers);
  PCollectionList(updates_of(p, 1), updates_of(p, 2)) | Flatten() | ParDo([&both](const Update&) { both.arrive(); });
  EXPECT_EQ(p.run().wait_until_finish(kPatience), JobState::kDone);
}

}  // namespace
}  // namespace millrace::test
