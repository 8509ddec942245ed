// Counts words in windows of event time. Reads lines of "EPOCH_MILLIS<TAB>text", and writes lines of
// "WINDOW_START_MILLIS word: count" to a file for each window.
#include <millrace/millrace.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string input;
  std::string output;
  mr::Duration window = 60s;
  bool watch = false;
  mr::Duration max_out_of_order = 0s;
  std::optional<mr::Duration> idle_after;
  bool files_arrive_whole = false;

  void declare(mr::Flags& flags) {
    flags.add("input", input, "Input file pattern").required();
    flags.add("output", output, "Output path prefix").required();
    flags.add("window", window, "Size of each window");
    flags.add("watch", watch, "Keep running, and read files as they appear");
    flags.add("max_out_of_order", max_out_of_order, "With --watch, how far a line may be behind the latest before it");
    flags.add("idle_after", idle_after, "With --watch, stop waiting for a file that has been quiet for this long");
    flags.add("files_arrive_whole", files_arrive_whole, "With --watch, files are moved in complete, and never grow");
  }
};

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t") == std::string_view::npos; }

mr::Timestamp time_of(std::string_view line) {
  if (is_blank(line)) return mr::kMinTimestamp;
  const std::string_view field = line.substr(0, line.find('\t'));
  std::int64_t milliseconds = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), milliseconds);
  if (error != std::errc() || end != field.end()) {
    throw std::invalid_argument("a line must start with milliseconds since the epoch, then a tab");
  }
  return mr::Timestamp(mr::Duration(milliseconds));
}

mr::PCollection<std::string> read_timed_lines(mr::Pipeline& p, const Options& options) {
  const mr::TextIO::Read files = mr::TextIO::read(options.input);
  // With all the input at hand, the watermark waits for the end, and no line is late.
  if (!options.watch) return p | files | mr::WithTimestamps(time_of);
  return p | files.watch_for_new_files({.interval = 250ms,
                                        .time_of = time_of,
                                        .max_out_of_order = options.max_out_of_order,
                                        .idle_after = options.idle_after,
                                        .files_arrive_whole = options.files_arrive_whole});
}

std::string to_line(const mr::KV<std::string, std::int64_t>& count, const mr::Window& window) {
  return fmt::format("{} {}: {}", window.start.time_since_epoch().count(), count.key, count.value);
}

void build(mr::Pipeline& p, const Options& options) {
  read_timed_lines(p, options)
      .apply("Window", mr::WindowInto(mr::FixedWindows(options.window)))
      .apply("ExtractWords", mr::FlatMap(mr::words))
      .apply("Count", mr::Count::per_element())
      .apply("Format", mr::Map(to_line))
      .apply("Write", mr::TextIO::write(options.output));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
