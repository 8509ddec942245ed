#include "io/standard_streams.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "base/substrings.h"
#include "io/line_decoder.h"
#include "millrace/base/clock.h"
#include "millrace/base/mutex.h"
#include "millrace/io/block_reader.h"
#include "millrace/io/partitioned_source.h"
#include "millrace/transforms/sources.h"

namespace millrace::detail {
namespace {

struct InputLines {
  // The reader converts, so what is left for the decoder is to check what should be UTF-8 already.
  explicit InputLines(const TextFormat& format)
      : header_lines(format.header_lines),
        reader(std::make_shared<BlockReader>(FileInfo{std::string(kStandardStream)}, 0, format.encoding)),
        needs_check(names_utf8(format.encoding)) {}

  static std::int64_t initial_restriction(const Bytes&) { return 0; }

  /// The cursor counts lines.
  template <class Emit>
  Continuation read(CursorTracker<std::int64_t>& tracker, const Emit& emit) const {
    const std::string block = reader->next(size_of_whole_lines);
    const bool is_valid = !needs_check || is_utf8(block);
    for (std::string_view rest = block; !rest.empty();) {
      const std::string_view line = rest.substr(0, size_of_first_line(rest));
      rest.remove_prefix(line.size());
      if (tracker.cursor()++ < header_lines) continue;
      if (!is_valid && !is_utf8(line)) throw LineDecoder(kUtf8).refusal(std::string(kStandardStream), tracker.cursor());
      emit(without_trailing(line, "\r\n"));
    }
    return reader->has_ended() ? Continuation::done() : Continuation::resume();
  }

  std::int64_t header_lines;
  std::shared_ptr<BlockReader> reader;
  bool needs_check;
};

struct ReadAllInput : InputLines {
  static constexpr bool kPlacesItsErrors = true;

  Continuation process(const Bytes&, CursorTracker<std::int64_t>& tracker, Output<std::string>& out) const {
    return read(tracker, [&out](std::string_view line) { out.emit(line); });
  }
};

/// Standard input as the one part of a source, so that its times move the watermark as a watched file's do.
class TimedInput final : public Part {
 public:
  TimedInput(PartTime& time, bool is_caught_up) : time_(time), is_caught_up_(is_caught_up) {}

  std::string name() const override { return "standard input"; }
  PartTime& time() override { return time_; }
  bool read(PartReading&) override { return false; }
  PartStatus status() const override {
    return {is_caught_up_ ? PartStatus::Progress::kCaughtUp : PartStatus::Progress::kBehind};
  }

 private:
  PartTime& time_;
  bool is_caught_up_;
};

struct FollowInput : InputLines {
  Continuation process(const Bytes&, CursorTracker<std::int64_t>& tracker, ManualWatermark& watermark,
                       Output<std::string>& out) const {
    if (!options.time_of) {
      watermark.advance_to(wall_time());
      return read(tracker, [&out](std::string_view line) { out.emit(line); });
    }
    const std::int64_t lines_before = tracker.cursor();
    const Timestamp clock = std::max(wall_time(), system_time());
    // A whole block is emitted at once, since a pipe cannot go back to the middle of it.
    const Continuation next = read(tracker, [&](std::string_view line) {
      const Timestamp line_time = options.time_of(line);
      out.emit_at(line_time, line);
      time->observe(line_time, clock, options.max_out_of_order);
    });
    TimedInput input(*time, tracker.cursor() == lines_before);
    const std::array<Part*, 1> parts{&input};
    ReaderTurn(*source, 0, tracker.yield_signal()).finish(parts, watermark);
    return next;
  }

  WatchOptions options;
  std::shared_ptr<PartTime> time = std::make_shared<PartTime>();
  std::shared_ptr<PartitionedSource> source =
      std::make_shared<PartitionedSource>(PartitionedSource::Settings{options.max_out_of_order, options.idle_after});
};

class StandardOutput {
 public:
  explicit StandardOutput(const std::optional<std::string>& header) : unwritten_(header ? *header + "\n" : "") {}

  void write(const std::string& lines) {
    const detail::Lock lock(mutex_);
    for (const std::string_view text : {std::string_view(unwritten_), std::string_view(lines)}) {
      if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
        throw FatalError("cannot write to standard output: " + std::generic_category().message(errno));
    }
    unwritten_.clear();
  }

 private:
  detail::Mutex mutex_;
  std::string unwritten_ MILLRACE_GUARDED_BY(mutex_);
};

/// Lines go out with their batch, so that none waits for a pipe's next.
struct PrintLines {
  static constexpr bool kSharesMemory = true;

  void process(const std::string& line, Output<std::string>&) { block.append(line).push_back('\n'); }

  void finish_batch() {
    output->write(block);
    block.clear();
  }

  std::shared_ptr<StandardOutput> output;
  std::string block{};
};

}  // namespace

void claim_standard_input(graph::Builder& builder) {
  builder.claim("standard input");
  builder.before_run([](const graph::Graph&, const graph::RunSettings& run) {
    if (!run.is_embedded) throw PipelineError({.cause = "only the embedded runner can read standard input"});
    if (run.has_checkpoint_dir)
      throw PipelineError(
          {.cause = "standard input cannot be read again, so a job that reads it cannot have --checkpoint_dir"});
  });
}

PCollection<std::string> read_standard_input(const PCollection<Bytes>& impulse, const TextFormat& format,
                                             const std::optional<WatchOptions>& watch) {
  claim_standard_input(builder_of(impulse));
  if (watch) return impulse | named("Read", ParDo(FollowInput{InputLines(format), *watch}));
  return impulse | named("Read", ParDo(ReadAllInput{InputLines(format)}));
}

PCollection<std::string> write_standard_output(const PCollection<std::string>& lines,
                                               const std::optional<std::string>& header) {
  const auto output = std::make_shared<StandardOutput>(header);
  if (header) lines.pipeline() | Impulse() | named("Header", ParDo([output](const Bytes&) { output->write(""); }));
  return lines | named("Print", ParDo(PrintLines{output}));
}

}  // namespace millrace::detail
