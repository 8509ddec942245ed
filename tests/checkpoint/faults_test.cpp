#include <filesystem>
#include <random>
#include <sstream>

#include "checkpoint/manifest.h"
#include "checkpoint/store.h"
#include "checkpoint/unreliable_disk.h"
#include "support/files.h"
#include "support/pipelines.h"
#include "support/tally_job.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

constexpr Number kNumbers = 8000;

/// `stop_at` is the number at which it asks to be stopped.
JobState run_tally(const PipelineOptions& options, const std::string& output, Number stop_at = -1) {
  Pipeline p(options);
  std::optional<PipelineResult> result;
  std::atomic<bool> started = false;
  const auto time_of = [&](Number x) {
    if (x == stop_at) {
      started.wait(false);
      result->stop();
    }
    return tally_time(x);
  };
  tally(p | GenerateSequence::from(0).to(kNumbers).with_timestamps(time_of), output);
  result = p.run();
  started = true;
  started.notify_all();
  return result->wait_until_finish(kPatience);
}

Strings lines_of(const std::map<std::string, std::string>& files) {
  Strings lines;
  for (const auto& [name, contents] : files) {
    std::istringstream text(contents);
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  }
  return sorted(lines);
}

std::shared_ptr<UnreliableDisk> new_disk() {
  auto disk = std::make_shared<UnreliableDisk>();
  register_file_system("disk", disk);
  return disk;
}

Strings undisturbed_lines() {
  const auto disk = new_disk();
  run_tally({}, "disk://out/part");
  return lines_of(disk->files_in("disk://out/"));
}

TEST(Faults, OfLostUnsyncedWritesAndAFullDiskAtRandomMomentsLeaveExactOutput) {
  const CapturedLog quiet;
  const Strings expected = undisturbed_lines();
  ASSERT_GT(expected.size(), 1000);
  for (std::uint64_t seed = 0; seed < random_cases(2); ++seed) {
    std::mt19937_64 random(seed);
    const auto disk = new_disk();
    int faults = 0;
    for (std::string failure; failure != "(nothing was thrown)"; disk->repair()) {
      const bool is_full = random() % 2 == 0;
      // The first comes early enough that no run can finish before it.
      const std::uint64_t operations = random() % (faults == 0 ? 50 : 700);
      if (faults++ < 5)
        disk->fail_after(operations, is_full ? UnreliableDisk::Fault::kFull : UnreliableDisk::Fault::kPowerCut);
      const PipelineOptions options{
          .workers = 1 + (random() % 3), .checkpoint_dir = "disk://state", .checkpoint_interval = 5ms};
      failure = message_of<PipelineError>([&] { run_tally(options, "disk://out/part"); });
      ASSERT_THAT(failure, ::testing::AnyOf(Mentions("nothing was thrown"),
                                            Mentions(is_full ? "No space left" : "Input/output error")));
    }
    EXPECT_GT(faults, 1);
    EXPECT_TRUE(lines_of(disk->files_in("disk://out/")) == expected) << seed;
  }
}

// To add the fixture of a new version, run this with MILLRACE_WRITE_FIXTURE set. Never rewrite a released one.
TEST(Fixtures, OfEveryReleasedFormatVersionResumeToExactOutput) {
  const Strings expected = undisturbed_lines();
  for (const std::uint32_t version : {1U, 3U, checkpoint::kFormatVersion}) {
    const std::string fixture = fmt::format(FIXTURES_DIR "/v{}", version);
    const auto disk = new_disk();
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
    if (std::getenv("MILLRACE_WRITE_FIXTURE") != nullptr && !std::filesystem::exists(fixture)) {
      // So early that nothing is published yet, though every step has state.
      ASSERT_EQ(run_tally({.workers = 1, .checkpoint_dir = fixture}, "disk://out/part", 2300), JobState::kStopped);
      ASSERT_TRUE(disk->files_in("disk://out/").empty());
    }
    const Scratch copy;
    std::filesystem::copy(fixture, copy.root());
    EXPECT_EQ(run_tally({.workers = 3, .checkpoint_dir = copy.root()}, "disk://out/part"), JobState::kDone);
    EXPECT_TRUE(lines_of(disk->files_in("disk://out/")) == expected) << version;
  }
}

/// Keeps every number in each kind of cell that can be paged, and tells what it has of each when its timer fires.
struct KeepEverything {
  struct State {
    BagState<Number> bag{"bag"};
    MapState<Number, Number> squares{"squares"};
    EventTimerFamily reports{"reports"};
  };

  static void process(const KV<int, Number>& pair, State& state) {
    state.bag.add(pair.value);
    state.squares.put(pair.value, pair.value * pair.value);
    state.reports.set(std::to_string(pair.value), at(1 + pair.value));
  }

  static void on_timer(int, FiredTimer timer, State& state, Output<Number>& out) {
    const Number number = std::stoll(std::string(timer.tag));
    out.emit(state.squares.find(number).value_or(-1));
    if (number != 0) return;
    const std::vector<Number> all = state.bag.read();
    for (const Number each : all) out.emit(each);
  }
};

TEST(Fixtures, WithPagedStateResumeWhole) {
  constexpr Number kCount = 600;
  const auto run = [](const std::string& folder, bool is_first_run) {
    const Channel<KV<int, Number>> channel;
    std::vector<Number> results;
    Pipeline p({.workers = 1, .memory_limit = KiB(64), .checkpoint_dir = folder});
    p | channel.read() | named("Keep", ParDo(KeepEverything{})) | Callback([&](Number x) { results.push_back(x); });
    for (Number x = 0; is_first_run && x < kCount; ++x) channel.push({0, x}, at(0));
    const PipelineResult job = p.run();
    if (is_first_run) {
      job.stop();
    } else {
      job.drain();
    }
    job.wait_until_finish(kPatience);
    return sorted(results);
  };
  const std::string fixture = FIXTURES_DIR "/v3-pages";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
  if (std::getenv("MILLRACE_WRITE_FIXTURE") != nullptr && !std::filesystem::exists(fixture)) run(fixture, true);

  const Scratch copy;
  std::filesystem::copy(fixture, copy.root());
  const auto has_pages = [](const checkpoint::SavedStep& step) {
    return std::ranges::count(step.parts, checkpoint::PartKind::kPages, &checkpoint::Part::kind) != 0;
  };
  ASSERT_TRUE(std::ranges::any_of(checkpoint::Store(copy.root(), false).latest().steps, has_pages));
  std::vector<Number> expected;
  for (Number x = 0; x < kCount; ++x) expected.insert(expected.end(), {x, x * x});
  EXPECT_EQ(run(copy.root(), false), sorted(expected));
}

TEST(Fixtures, OfVersion2AreRefusedAndLeftAlone) {
  const Scratch copy;
  std::filesystem::copy(FIXTURES_DIR "/v2", copy.root());
  const Strings before = copy.names();
  new_disk();
  EXPECT_THAT(message_of([&] { run_tally({.checkpoint_dir = copy.root()}, "disk://out/part"); }),
              Mentions("format version 2", "the build that wrote it"));
  EXPECT_EQ(copy.names(), before);
}

TEST(Manifest, WithAnotherNumberOfKeyGroupsIsRefused) {
  const Scratch folder;
  folder.write("manifest-0000000000000000", checkpoint::encode_manifest({.key_groups = 512}));
  EXPECT_THAT(message_of([&] { checkpoint::Store(folder.root(), false); }),
              Mentions("among 512 key groups", "this Millrace among 128", "the build that wrote it"));
}

TEST(Manifest, OfALaterVersionIsRefusedAsSuch) {
  std::string bytes = checkpoint::encode_manifest({});
  bytes[11] = 9;
  Encoder checksum;
  checksum.put_big_endian(detail::hash_bytes(bytes.substr(0, bytes.size() - 8)), 8);
  bytes.replace(bytes.size() - 8, 8, checksum.bytes());
  EXPECT_THAT(message_of([&] { checkpoint::decode_manifest(bytes); }), Mentions("format version 9"));
}

TEST(CheckpointFolder, ShutsOutAFormerOwnerHoweverLateItWakes) {
  for (const int commits_since : {0, 3}) {
    const Scratch scratch;
    checkpoint::Store former(scratch.root(), false);
    checkpoint::Store successor(scratch.root(), true);
    const auto commit = [](checkpoint::Store& store) {
      checkpoint::Manifest next = store.latest();
      ++next.id;
      store.commit(next);
    };
    successor.shut_out_former_owner();
    for (int i = 0; i < commits_since; ++i) commit(successor);
    EXPECT_THAT(message_of([&] { commit(former); }), Mentions("another job has taken over"));
    commit(successor);
    EXPECT_EQ(checkpoint::Store(scratch.root(), true).latest().id, successor.latest().id);
  }
}

}  // namespace
}  // namespace millrace::test
