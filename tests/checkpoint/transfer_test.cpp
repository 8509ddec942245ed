// How many bytes, requests and threads it takes to write a checkpoint and to read it back.
#include <filesystem>
#include <map>

#include "checkpoint/operator.h"
#include "millrace/base/retry.h"
#include "support/forwarding_file_system.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// The local disk, which calls `on_request` wherever an object store would make a request for a data file.
class ObservedStore final : public ForwardingFileSystem {
 public:
  using OnRequest = std::function<void(std::string_view verb, std::size_t bytes)>;

  ObservedStore(bool is_remote, const OnRequest& on_request)
      : ForwardingFileSystem("observed", [](const std::string&) {}), is_remote_(is_remote), on_request_(on_request) {}

  std::size_t calls_at_once() const override { return is_remote_ ? 32 : 1; }

  std::optional<FileInfo> stat(const std::string& path) override {
    if (is_data(path)) on_request_("stat", 0);
    return ForwardingFileSystem::stat(path);
  }

  std::vector<FileInfo> find(const std::string& folder, const std::string& start,
                             const std::function<bool(const std::string&)>& is_wanted) override {
    on_request_("list", 0);
    return ForwardingFileSystem("observed", nullptr).find(folder, start, is_wanted);
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    std::unique_ptr<ReadableFile> file = ForwardingFileSystem::open(path);
    if (!is_data(path)) return file;
    return std::make_unique<Reader>(*this, std::move(file));
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    return std::make_unique<Writer>(*this, ForwardingFileSystem::create(path));
  }

 private:
  struct Reader final : ReadableFile {
    Reader(ObservedStore& owner, std::unique_ptr<ReadableFile> local) : store(owner), file(std::move(local)) {}
    bool is_remote() const override { return store.is_remote_; }
    std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
      store.on_request_("read", buffer.size());
      return file->read_at(offset, buffer);
    }
    ObservedStore& store;
    std::unique_ptr<ReadableFile> file;
  };

  struct Writer final : WritableFile {
    Writer(ObservedStore& owner, std::unique_ptr<WritableFile> local) : store(owner), file(std::move(local)) {}
    void append(std::string_view bytes) override {
      file->append(bytes);
      size += bytes.size();
    }
    void close() override {
      store.on_request_("write", size);
      file->close();
    }
    ObservedStore& store;
    std::unique_ptr<WritableFile> file;
    std::size_t size = 0;
  };

  static bool is_data(const std::string& path) { return path.find("/data-") != std::string::npos; }

  bool is_remote_;
  OnRequest on_request_;
};

using Entry = KV<Number, std::string>;

constexpr std::size_t kValueBytes = 20'000;

std::string value_of(Number key, std::size_t bytes) {
  std::string value = std::to_string(key);
  value.resize(bytes, static_cast<char>('a' + (key % 26)));
  return value;
}

class Transfers : public Operator {
 protected:
  struct Requests {
    int count = 0;
    std::size_t bytes = 0;
    std::set<std::thread::id> threads;
  };

  /// Counts requests from zero again. `also` is called for each.
  PipelineOptions observe(bool is_remote, const std::function<void(std::string_view)>& also = {}) {
    requests.clear();
    register_file_system("observed", std::make_shared<ObservedStore>(is_remote, [this, also](auto verb, auto bytes) {
                           note(verb, bytes);
                           if (also) also(verb);
                         }));
    return {.workers = 3,
            .memory_limit = GiB(2),
            .checkpoint_dir = "observed://" + folder.path("state"),
            .checkpoint_interval = 1h,
            .keep_checkpoints = 1};
  }

  /// It lasts until the next is made.
  Pipeline& new_pipeline(const PipelineOptions& options) { return pipeline_.emplace(options); }

  /// Starts a job that keeps all its input until a drain.
  PipelineResult start(const PipelineOptions& options, const std::vector<Entry>& input) {
    const Channel<Entry> channel;
    Pipeline& p = new_pipeline(options);
    read_ = 0;
    p | channel.read() | Filter([this](const Entry&) { return ++read_ != 0; }) | WindowInto(FixedWindows(1h)) |
        GroupByKey() | Callback([this](const KV<Number, Iterable<std::string>>& group) {
          for (const std::string& value : group.value) results.push_back({group.key, value});
        });
    for (const Entry& each : input) channel.push(each, at(0));
    return p.run();
  }

  static std::vector<Entry> values(Number count, Number keys = 1'000'000) {
    std::vector<Entry> all;
    all.reserve(static_cast<std::size_t>(count));
    for (Number i = 0; i < count; ++i) all.push_back({i % keys, value_of(i, kValueBytes)});
    return all;
  }

  void save(const PipelineOptions& options, const std::vector<Entry>& input) {
    const PipelineResult job = start(options, input);
    // Otherwise a slow machine might save a long queue, and then the same bytes again as state.
    eventually([&] { return read_ == input.size(); });
    job.stop();
    ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kStopped);
  }

  void expect_to_resume(const PipelineOptions& options, const std::vector<Entry>& input) {
    const PipelineResult job = start(options, {});
    job.drain();
    ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kDrained);
    EXPECT_TRUE(sorted(std::exchange(results, {})) == sorted(input));
  }

  /// Each of the first `count` requests with this verb waits for all the others.
  static std::function<void(std::string_view)> meeting_of(int count, std::string_view verb) {
    return [count, verb, arrived = std::make_shared<std::atomic<int>>()](std::string_view each) {
      if (each != verb) return;
      ++*arrived;
      eventually([&] { return *arrived >= count; });
    };
  }

  std::map<std::string_view, Requests> requests;
  std::vector<Entry> results;

 private:
  void note(std::string_view verb, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Requests& alike = requests[verb];
    ++alike.count;
    alike.bytes += bytes;
    alike.threads.insert(std::this_thread::get_id());
  }

  std::mutex mutex_;
  std::atomic<std::size_t> read_ = 0;
  std::optional<Pipeline> pipeline_;
};

TEST_F(Transfers, OfASmallCheckpointUseOneFileAndOneThread) {
  for (const bool is_remote : {false, true}) {
    save(observe(is_remote), values(100));
    EXPECT_LE(requests["write"].count, 2);  // A stop takes two checkpoints.
    EXPECT_EQ(requests["write"].threads.size(), 1);
    expect_to_resume(observe(is_remote), values(100));
    EXPECT_LE(requests["read"].threads.size(), 2);  // One opens the folder, and the first worker restores the state.
    EXPECT_LE(requests["read"].count, is_remote ? 2 : 10);
    std::filesystem::remove_all(folder.path("state"));
  }
}

TEST_F(Transfers, OfALargeCheckpointOverlapAndMakeFewRequests) {
  const std::vector<Entry> input = values(1000);
  save(observe(true, meeting_of(3, "write")), input);
  EXPECT_LE(requests["write"].count, 8);
  expect_to_resume(observe(true, meeting_of(3, "read")), input);
  EXPECT_LE(requests["read"].count + requests["list"].count + requests["stat"].count, 8);
  EXPECT_LT(requests["read"].bytes, input.size() * kValueBytes * 11 / 10);
}

TEST_F(Transfers, OfALargeCheckpointOverlapOnADiskToo) {
  const std::vector<Entry> input = values(1800);
  save(observe(false, meeting_of(2, "write")), input);
  expect_to_resume(observe(false, meeting_of(2, "read")), input);
}

TEST_F(Transfers, ReadOneLargeBlobByOverlappingRequests) {
  const std::vector<Entry> input = values(1000, 1);
  save(observe(true), input);
  expect_to_resume(observe(true, meeting_of(3, "read")), input);
}

TEST_F(Transfers, ThatFailOnOneThreadAreTriedAgainAndLeaveNothingBehind) {
  const std::vector<Entry> input = values(1000);
  std::atomic<int> writes = 0;
  const auto fail_the_second = [&writes](std::string_view verb) {
    if (verb == "write" && ++writes == 2) throw std::runtime_error("the store is unwell");
  };
  save(observe(true, fail_the_second), input);
  EXPECT_THAT(log.text(), Mentions("the store is unwell"));
  EXPECT_NO_THROW(folder.shell("test $(cat state/data-* | wc -c) -lt 21000000"));
  expect_to_resume(observe(true), input);
}

TEST_F(Transfers, OnEveryThreadAreInterruptedByACancel) {
  const std::vector<Entry> input = values(1000);
  for (const std::string_view hanging : {"write", "read"}) {
    std::atomic<int> hung = 0;
    const auto hang = [&](std::string_view verb) {
      if (verb != hanging) return;
      ++hung;
      Until().sleep_for(2 * kPatience);
    };
    const PipelineResult job = start(observe(true, hang), input);
    if (hanging == "write") job.stop();
    eventually([&hung] { return hung >= 3; });
    job.cancel();
    ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kCancelled);
    if (hanging == "write") save(observe(true), input);
  }
  expect_to_resume(observe(true), input);
}

TEST_F(Transfers, OfALongRestoreAreAbandonedAfterAStop) {
  // A job with a channel finishes its restore however long that takes, so this one has another source.
  const auto start_sequence = [this](const PipelineOptions& options, std::atomic<Number>& seen) {
    Pipeline& p = new_pipeline(options);
    p | GenerateSequence::from(0).with_rate(1000, 100ms) | Filter([&seen](Number x) {
      ++seen;
      return x < 1000;
    }) | Map([](Number x) { return Entry{x, value_of(x, kValueBytes)}; }) |
        WindowInto(FixedWindows(24h * 36'500)) | GroupByKey();
    return p.run();
  };
  std::atomic<Number> seen = 0;
  const PipelineResult first = start_sequence(observe(false), seen);
  eventually([&seen] { return seen > 1000; });
  first.stop();
  ASSERT_EQ(first.wait_until_finish(kPatience), JobState::kStopped);

  const auto dawdle = [](std::string_view verb) {
    if (verb == "read") std::this_thread::sleep_for(500ms);
  };
  const PipelineResult second = start_sequence(observe(false, dawdle), seen);
  second.stop();
  ASSERT_EQ(second.wait_until_finish(kPatience), JobState::kStopped);
  EXPECT_LT(requests["read"].bytes, 1000 * kValueBytes);
}

class SlidingWindowTransfers : public Transfers {
 protected:
  static constexpr Number kKeys = 8;
  static constexpr Number kWindowSeconds = 30;
  static constexpr std::size_t kBytes = 300;

  /// Runs the job for some seconds of event time, with a checkpoint after each window has fired, and stops it.
  void run_seconds(Number from, Number to) {
    PipelineOptions options = observe(false);
    options.checkpoint_interval = 5ms;
    const Channel<Entry> channel;
    Pipeline p(options);
    p | channel.read() | WindowInto(SlidingWindows(kWindowSeconds * 1s, 1s)) | GroupByKey() |
        Map([](const KV<Number, Iterable<std::string>>& group, const Window& window) {
          const Number end = milliseconds_of(window.end) / 1000;
          Strings expected;
          for (Number second = std::max<Number>(end - kWindowSeconds, 0); second < end; ++second)
            expected.push_back(value_of(second, kBytes));
          EXPECT_TRUE(sorted(Strings(group.value.begin(), group.value.end())) == sorted(expected)) << end;
          return end;
        }) |
        ParDo([this](Number) { ++published_; }).with_stable_input();
    const PipelineResult job = p.run();
    for (Number second = from; second < to; ++second) {
      for (Number key = 0; key < kKeys; ++key) channel.push({key, value_of(second, kBytes)}, at(second * 1000));
      channel.advance_watermark(at((second + 1) * 1000));
      eventually([&] { return published_ == kKeys * (second + 1) || job.state() != JobState::kRunning; });
    }
    job.stop();
    job.wait_until_finish(kPatience);
  }

  std::size_t folder_bytes() const {
    std::size_t total = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path("state"))) total += entry.file_size();
    return total;
  }

  /// Each open window has a value for each key and each second so far.
  static constexpr std::size_t kStateBytes = kKeys * kBytes * kWindowSeconds * (kWindowSeconds - 1) / 2;

 private:
  std::atomic<Number> published_ = 0;
};

TEST_F(SlidingWindowTransfers, WriteLittleOfWhatAFiringLeftUnchanged) {
  run_seconds(0, kWindowSeconds);
  std::size_t written = 0;
  constexpr Number kSeconds = 40;
  for (Number from = kWindowSeconds; from < kWindowSeconds + kSeconds; from += 10) {
    run_seconds(from, from + 10);
    written += requests["write"].bytes;
    EXPECT_LT(folder_bytes(), 3 * kStateBytes);
  }
  EXPECT_LT(written / kSeconds, kStateBytes / 2);
}

class FiredWindowTransfers : public Transfers {
 protected:
  /// The first run puts a value in each of ten windows. Every run fires those up to `second`, and then stops.
  void fire_up_to(Number second) {
    const Channel<Entry> channel;
    Pipeline p(observe(false));
    p | channel.read() | WindowInto(FixedWindows(1s)) | GroupByKey() |
        Callback([this](const KV<Number, Iterable<std::string>>& group) {
          for (const std::string& value : group.value) results.push_back({group.key, value});
          ++fired_;
        });
    for (Number each = 0; second == 0 && each < 10; ++each)
      channel.push({0, value_of(each, kValueBytes)}, at(each * 1000));
    channel.advance_watermark(at(second * 1000));
    const PipelineResult job = p.run();
    eventually([&] { return fired_ == second || job.state() != JobState::kRunning; });
    job.stop();
    job.wait_until_finish(kPatience);
  }

 private:
  std::atomic<Number> fired_ = 0;
};

TEST_F(FiredWindowTransfers, RewriteARunOnlyOnceItIsMostlyDead) {
  fire_up_to(0);
  for (const Number second : {1, 4}) {
    fire_up_to(second);
    EXPECT_LT(requests["write"].bytes, kValueBytes) << second;
  }
  fire_up_to(8);
  EXPECT_NO_THROW(folder.shell("test $(cat state/data-* | wc -c) -lt 50000"));
  fire_up_to(10);
  for (Number second = 0; second < 10; ++second)
    EXPECT_TRUE(results.at(static_cast<std::size_t>(second)).value == value_of(second, kValueBytes)) << second;
}

TEST_F(FiredWindowTransfers, StillCheckWhatIsLeftOfARun) {
  fire_up_to(0);
  fire_up_to(2);
  folder.shell("printf '?' | dd of=$(ls -S state/data-* | head -1) bs=1 seek=150000 conv=notrunc status=none");
  EXPECT_THAT(message_of([this] { fire_up_to(3); }), Mentions("a checksum does not match"));
}

}  // namespace
}  // namespace millrace::test
