// The checkpoint folder fails, hangs or is slow, and the job goes on, or is stopped or cancelled.
#include <filesystem>

#include "checkpoint/operator.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "support/forwarding_file_system.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class StoreTrouble : public Operator {
 protected:
  /// `after` sees each change to the checkpoint folder once it is made, and may throw as if it had failed.
  PipelineOptions options_with(ForwardingFileSystem::Observer after, std::chrono::milliseconds interval) {
    register_file_system("trouble", std::make_shared<ForwardingFileSystem>("trouble", std::move(after)));
    return {.checkpoint_dir = "trouble://" + folder.path("state"), .checkpoint_interval = interval};
  }

  /// Publishes the numbers from 0 on.
  void publish_numbers(Pipeline& p) {
    p | GenerateSequence::from(0).with_rate(1, 1ms) | named("Publish", ParDo([this](Number x) {
                                                                         const detail::Lock lock(mutex_);
                                                                         published_.push_back(x);
                                                                       }).with_stable_input());
  }

  std::size_t published() {
    const detail::Lock lock(mutex_);
    return published_.size();
  }

  /// Resumes the job in a folder that is well again, and expects that it has published each number once.
  void expect_exact_resume() {
    const std::size_t before = published();
    Pipeline p(options_from({"--checkpoint_interval=5ms"}));
    publish_numbers(p);
    const PipelineResult job = p.run();
    eventually([&] { return published() > before || job.state() != JobState::kRunning; });
    job.stop();
    EXPECT_EQ(job.wait_until_finish(kPatience), JobState::kStopped);
    const detail::Lock lock(mutex_);
    const std::vector<Number> all = sorted(published_);
    for (std::size_t i = 0; i < all.size(); ++i) ASSERT_EQ(all[i], i);
  }

 private:
  detail::Mutex mutex_;
  std::vector<Number> published_ MILLRACE_GUARDED_BY(mutex_);
};

/// As an object store does while it is out of reach.
void retry_for_ever() {
  for (Backoff backoff({.attempts = RetryPolicy::kNoLimit, .give_up_after = 2 * kPatience});;)
    backoff.wait_or_fail("no route");
}

TEST_F(StoreTrouble, AtAnyPointOfOneCheckpointDoesNotEndTheJob) {
  for (const std::string failing : {"append data", "close data", "commit manifest", "remove manifest"}) {
    std::atomic<bool> is_armed = false;
    std::atomic<int> commits_since = -1;
    Pipeline p(options_with(
        [&](const std::string& change) {
          if (change.starts_with(failing) && is_armed.exchange(false)) {
            commits_since = 0;
            throw std::runtime_error("the disk is unwell");
          }
          if (change.starts_with("commit manifest") && commits_since >= 0) ++commits_since;
        },
        5ms));
    publish_numbers(p);
    const PipelineResult job = p.run();
    is_armed = true;
    eventually([&] { return commits_since >= 3 || job.state() != JobState::kRunning; });
    job.stop();
    EXPECT_EQ(job.wait_until_finish(kPatience), JobState::kStopped) << failing;
  }
  expect_exact_resume();
  EXPECT_THAT(log.text(), Mentions("the disk is unwell", "trying again"));
  EXPECT_NO_THROW(folder.shell("test $(ls state | grep -c '^data\\|^manifest') -le 6"));
}

TEST_F(StoreTrouble, ThatLastsEndsTheJobWithAdviceThatWorks) {
  Pipeline p(options_with(
      [](const std::string& change) {
        if (change.starts_with("append")) throw std::runtime_error("the disk is full");
      },
      5ms));
  publish_numbers(p);
  EXPECT_THAT(failure_of(p), Mentions("the disk is full", "the same command resumes"));
  expect_exact_resume();
}

TEST_F(StoreTrouble, InAnUploadDoesNotHoldUpAStopOrACancel) {
  for (const bool cancels : {true, false}) {
    std::atomic<bool> hangs = false;
    Pipeline p(options_with(
        [&hangs](const std::string& change) {
          if (!change.starts_with("append")) return;
          hangs = true;
          retry_for_ever();
        },
        5ms));
    publish_numbers(p);
    const PipelineResult job = p.run();
    eventually([&hangs] { return hangs.load(); });
    if (cancels) {
      job.cancel();
      ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kCancelled);
    } else {
      job.stop();
      ASSERT_THAT(message_of([&] { job.wait_until_finish(kPatience); }), Mentions("the same command resumes"));
    }
  }
  expect_exact_resume();
}

/// The local disk, from which a checkpoint's data comes only after a call to `wait`.
class SlowToRead final : public FileSystem {
 public:
  explicit SlowToRead(std::function<void()> wait) : wait_(std::move(wait)) {}

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    if (path.find("/data-") != std::string::npos) wait_();
    return disk_.open(path);
  }

  std::optional<FileInfo> stat(const std::string& path) override { return disk_.stat(path); }
  std::vector<std::string> list(const std::string& folder) override { return disk_.list(folder); }
  std::unique_ptr<WritableFile> create(const std::string& path) override { return disk_.create(path); }
  bool create_if_absent(const std::string& path, std::string_view bytes) override {
    return disk_.create_if_absent(path, bytes);
  }
  void publish(const std::string& temporary, const std::string& path) override { disk_.publish(temporary, path); }
  void remove(const std::string& path) override { disk_.remove(path); }

 private:
  std::function<void()> wait_;
  ForwardingFileSystem disk_{"slow", [](const std::string&) {}};
};

TEST_F(StoreTrouble, InARestoreDoesNotHoldUpAStopOrACancel) {
  {
    std::atomic<bool> has_many = false;
    Pipeline p(options_from({}));
    p | GenerateSequence::from(0) | Filter([&has_many](Number x) {
      if (x > 2000) has_many = true;
      return x <= 2000;
    }) | WindowInto(FixedWindows(24h * 36'500)) |
        Count::per_element();
    const PipelineResult job = p.run();
    eventually([&has_many] { return has_many.load(); });
    job.stop();
    ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kStopped);
  }
  for (const bool cancels : {true, false}) {
    std::atomic<bool> is_restoring = false;
    register_file_system("slow", std::make_shared<SlowToRead>([&] {
                           is_restoring = true;
                           if (cancels) retry_for_ever();
                           std::this_thread::sleep_for(2s);
                         }));
    Pipeline p({.checkpoint_dir = "slow://" + folder.path("state")});
    p | GenerateSequence::from(0) | WindowInto(FixedWindows(24h * 36'500)) | Count::per_element();
    const PipelineResult job = p.run();
    eventually([&is_restoring] { return is_restoring.load(); });
    if (cancels) {
      job.cancel();
    } else {
      job.stop();
    }
    ASSERT_EQ(job.wait_until_finish(kPatience), cancels ? JobState::kCancelled : JobState::kStopped);
  }
}

TEST_F(StoreTrouble, WaitsForTheLockOfAJobThatIsStillDying) {
  class LockedAtFirst final : public ForwardingFileSystem {
   public:
    LockedAtFirst() : ForwardingFileSystem("dying", [](const std::string&) {}) {}
    std::shared_ptr<const void> try_lock(const std::string& path) override {
      return ++attempts_ < 3 ? nullptr : ForwardingFileSystem::try_lock(path);
    }

   private:
    int attempts_ = 0;
  };
  register_file_system("dying", std::make_shared<LockedAtFirst>());
  Pipeline p(PipelineOptions{.checkpoint_dir = "dying://" + folder.path("state")});
  p | Create({1});
  EXPECT_EQ(p.run().wait_until_finish(kPatience), JobState::kDone);
}

TEST_F(StoreTrouble, ThatDamagesItHasAdviceThatWorks) {
  expect_exact_resume();
  folder.shell("cp -r state backup && for file in state/manifest-*; do echo damage >> $file; done");
  const auto refusal = [this] {
    Pipeline p(options_from({}));
    return message_of<PipelineError>([&] { p.run().wait_until_finish(); });
  };
  EXPECT_THAT(refusal(), Mentions("Restore the folder from a backup", "remove " + folder.path("state")));
  std::filesystem::remove_all(folder.path("state"));
  EXPECT_THAT(refusal(), Mentions("nothing was thrown"));
  folder.shell("rm -r state && mv backup state");
  expect_exact_resume();
}

}  // namespace
}  // namespace millrace::test
