#pragma once

#include <chrono>
#include <filesystem>

#include "checkpoint/operator.h"

namespace millrace::test {

/// Runs a batch job that sums numbers, and leaves it unfinished in a checkpoint.
class BatchRestart : public Operator {
 protected:
  using Read = std::function<PCollection<Number>(Pipeline&)>;

  /// Fails the job as it publishes its sum, so that the checkpoint has read all of the input.
  void interrupt(const Read& read, const Strings& flags = {}) {
    ASSERT_THAT(message_of([&] { sum(read, flags, true); }), Mentions("crash"));
  }

  Number sum(const Read& read, const Strings& flags = {}, bool crashes = false) {
    Number result = 0;
    Pipeline p(options_from(flags));
    read(p) | named("Sum", Sum::globally()) | named("Publish", ParDo([&](Number total) {
                                                                 if (crashes) throw std::runtime_error("crash");
                                                                 result = total;
                                                               }).with_stable_input());
    EXPECT_EQ(p.run().wait_until_finish(kPatience), JobState::kDone);
    return result;
  }

  /// Expects a refusal that mentions `cause`, and returns the sum that its advice leads to.
  Number sum_as_advised(const Read& read, const std::string& cause) {
    const std::string refusal = message_of<PipelineError>([&] { sum(read); });
    EXPECT_THAT(refusal, Mentions(cause));
    return sum(read, advice_in(refusal, "drop_state"));
  }

  /// Writes over a file in place. Its time moves on, however coarse the file system's clock is.
  void edit(const std::string& name, std::string_view contents) const {
    const auto before = std::filesystem::last_write_time(folder.path(name));
    folder.write(name, contents);
    std::filesystem::last_write_time(folder.path(name), before + std::chrono::seconds(2));
  }
};

}  // namespace millrace::test
