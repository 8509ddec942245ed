#pragma once

#include <any>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/options/cluster_options.h"
#include "millrace/options/flags.h"
#include "millrace/options/monitor_options.h"

namespace millrace {

/// Settings of the embedded engine that only tests and experiments change.
struct EngineTuning {
  std::size_t batch_size = 1024;  ///< The most elements that one step hands to the next at once.

  /// If set, elements pass through their coders between steps, order is shuffled and bundles end early, all as the
  /// model allows and a cluster will do.
  std::optional<std::uint64_t> scramble_seed{};

  std::size_t slice_bytes = std::size_t{256} << 10U;  ///< About this much state is saved or merged in one task.
};

/// The built-in options of a job, as fields. `from_args` reads them from the command line.
struct PipelineOptions {
  std::string runner = "embedded";
  std::optional<std::size_t> workers{};    ///< By default, the cores that the process may use.
  std::optional<ByteSize> memory_limit{};  ///< By default, half of what the machine or control group allows.
  std::string temp_location{};             ///< By default, the system's temporary folder.
  std::string job_name{};

  /// If set, the job saves its progress there, and resumes from what it finds.
  std::string checkpoint_dir{};
  std::chrono::milliseconds checkpoint_interval{10'000};
  std::vector<std::string> rename_state{};  ///< Each is "OLD=NEW", and names a step or a composite.
  std::vector<std::string> drop_state{};
  std::vector<std::string> rename_field{};  ///< Each is "OLD=NEW", and names a field of a struct in state.
  std::vector<std::string> drop_field{};
  std::size_t keep_checkpoints = 3;  ///< How many a stream keeps. A batch job keeps one.

  /// A savepoint, or `FOLDER@NUMBER` for a kept checkpoint, whose state the job takes up once.
  std::string start_from{};

  /// Accepts that `start_from` goes back, and that results are published again. It must be the job's present run.
  std::optional<std::uint64_t> abandon_run{};

  /// If set, `Pipeline::run` runs nothing. It throws `HelpRequested` with what a resume from there would do.
  std::string check_resume{};
  std::string check_format = "text";  ///< Or "json".

  /// Whether the `millrace` command of the process's owner can watch, save, stop and drain the job. It applies under
  /// `run_main`, and to any job with checkpoints.
  bool control = true;

  ClusterOptions cluster{};
  MonitorOptions monitor{};
  EngineTuning tuning{};

  /// Texts that are blanked out of the job's error messages. `from_args` adds the values of secret options.
  std::vector<std::string> secrets{};

  /// The user's own options, if parsed, and every option but the secret ones as arguments that would set it again.
  std::any user_options{};
  std::vector<std::string> resolved_arguments{};

  /// Stands for the options of a program that has none of its own.
  struct NoUserOptions {
    static void declare(Flags&) {}
  };

  /// Reads the built-in options and those that `Options::declare` adds. The command line wins over the environment
  /// (`MILLRACE_NAME`), and that over the `--config` file. Throws `OptionsError`, or `HelpRequested`.
  template <class Options = NoUserOptions>
  static PipelineOptions from_args(int argc, const char* const* argv) {
    static_assert(
        requires(Options options, Flags flags) { options.declare(flags); },
        "Options: the struct needs a member `void declare(millrace::Flags& flags)` that adds each option.");
    PipelineOptions options;
    Flags flags;
    if constexpr (requires(Options own) { own.declare(flags); }) options.user_options.emplace<Options>().declare(flags);
    options.parse(flags, argc, argv);
    return options;
  }

  /// The user's own options, as `from_args<Options>` parsed them.
  template <class Options>
  const Options& as() const {
    const auto* options = std::any_cast<Options>(&user_options);
    if (options == nullptr) throw OptionsError("these options were not parsed with from_args of the type asked for");
    return *options;
  }

  /// Throws `OptionsError` if `runner` names none.
  RunnerKind runner_kind() const;

  /// Throws `OptionsError` for a value that no runner could use.
  void validate() const;

  /// `text` with each of `secrets` blanked out.
  std::string redact(std::string text) const;

 private:
  void parse(Flags& flags, int argc, const char* const* argv);
};

}  // namespace millrace
