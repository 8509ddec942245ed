#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/pipelines.h"

// What an operator does: start a job from a command line, end it, and do as its errors say.
namespace millrace::test {

/// Every `--flag=value` for this flag in a message, as a shell would pass it on.
inline Strings advice_in(const std::string& message, const std::string& flag) {
  Strings found;
  for (std::size_t at = 0; (at = message.find("--" + flag + "=", at)) != std::string::npos;) {
    const std::size_t start = at + flag.size() + 3;
    const bool is_quoted = message[start] == '"';
    at = is_quoted ? message.find('"', start + 1) : std::min(message.find_first_of(" ,.", start), message.size());
    const std::size_t first = is_quoted ? start + 1 : start;
    found.push_back("--" + flag + "=" + message.substr(first, at - first));
  }
  return found;
}

inline Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Lets a job's own steps end it at a chosen element.
class RemoteControl {
 public:
  const PipelineResult& start(Pipeline& p) {
    result_ = p.run();
    has_started_ = true;
    has_started_.notify_all();
    return *result_;
  }

  const PipelineResult& job() const {
    has_started_.wait(false);
    return *result_;  // NOLINT(bugprone-unchecked-optional-access): it is set before the flag.
  }

 private:
  std::optional<PipelineResult> result_;
  std::atomic<bool> has_started_ = false;
};

class Operator : public ::testing::Test {
 protected:
  PipelineOptions options_from(const Strings& flags) const {
    const Strings all = Strings{"job", "--checkpoint_dir=" + folder.path("state")} + flags;
    std::vector<const char*> arguments;
    for (const std::string& each : all) arguments.push_back(each.c_str());
    return PipelineOptions::from_args(static_cast<int>(arguments.size()), arguments.data());
  }

  CapturedLog log;
  Scratch folder;
};

}  // namespace millrace::test
