#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

struct Journey {
  std::string from;
  std::string to;
};

struct SwappedJourney {
  std::string to;
  std::string from;
};

/// Runs a job whose first batch has one journey. Returns the job's error.
template <class T>
std::string run_journeys(const Scratch& checkpoints, const std::function<void(const T&)>& output) {
  StreamingContext ssc({.checkpoint_dir = checkpoints.root()}, 20ms);
  T journey;
  journey.from = "Ayr";
  journey.to = "Bath";
  ssc.queue_stream<T>({{journey}}).foreach_rdd([&](const Rdd<T>& rdd) { rdd.foreach (output); });
  ssc.start();
  return message_of([&] { ssc.stop(); });
}

TEST(PendingBatch, IsMatchedToAChangedStructByName) {
  const Scratch checkpoints;
  EXPECT_THAT(run_journeys<Journey>(checkpoints, [](const Journey&) { throw std::runtime_error("down"); }),
              Mentions("down"));
  Strings seen;
  run_journeys<SwappedJourney>(checkpoints, [&](const SwappedJourney& each) { seen.push_back(each.from + each.to); });
  EXPECT_THAT(seen, ::testing::ElementsAre("AyrBath"));
}

}  // namespace
}  // namespace millrace::test
