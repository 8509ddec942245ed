#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace millrace::portable {

/// A child process, which is killed with the thread that started it.
class Subprocess {
 public:
  struct Command {
    std::vector<std::string> arguments{};  ///< The first is looked for on the PATH.
    std::vector<std::string> variables{};  ///< Each is NAME=VALUE, and goes before those inherited.
    std::string folder{};                  ///< Its working folder, if this machine has that.
    bool joins_output = false;             ///< Its standard output is read with its standard error.
  };

  explicit Subprocess(const Command& command);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// The next line of its standard error, with the line's ending. Empty at the end.
  std::string read_line();

  /// Reads its standard error to the end, and returns the last few thousand bytes.
  std::string read_last_lines();

  /// Asks it to end. Thread-safe.
  void interrupt() const;

  /// Returns how it ended, such as "exited with status 2", or nothing if it succeeded.
  std::string wait();

 private:
  pid_t id_ = 0;
  int errors_ = -1;
  bool ended_ = false;
};

}  // namespace millrace::portable
