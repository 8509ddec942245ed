#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "millrace/base/log.h"
#include "millrace/options/flags.h"

namespace millrace {

/// What a job shows of itself.
struct MonitorOptions {
  bool quiet = false;
  std::string log_level{};  ///< "info", "warning" or "error". By default, warnings and errors, and progress.
  bool explain = false;     ///< `Pipeline::run` throws `HelpRequested` with the plan, and runs nothing.
  std::string graph{};      ///< A file for the plan as DOT.
  bool profile = false;
  std::optional<std::uint16_t> status_port{};  ///< 0 takes a free one.
  std::string status_host = "127.0.0.1";
  std::chrono::milliseconds stall_after{60'000};
  bool shows_progress = false;     ///< On standard error. `run_main` sets it.
  std::string log_format{};        ///< "text", which is the default, or "json".
  bool status_shows_data = false;  ///< The status page shows hot keys, samples of elements, and all warnings in full.

  void declare(Flags& flags);

  /// Whether anything reads what steps would count.
  bool is_watched() const { return !quiet || profile || status_port; }

  /// Gives the process's log the level and the format that were chosen, if any.
  void configure_log() const;

  /// Each throws `OptionsError`. The level is empty unless one was chosen.
  std::optional<LogLevel> chosen_level() const;
  void validate(bool is_embedded) const;
};

}  // namespace millrace
