// Word count with no combining, so that a value for every word crosses the runner's shuffle.
#include <millrace/millrace.h>

#include <cstdint>
#include <numeric>
#include <string>

namespace mr = millrace;

namespace {

struct Options {
  std::string input;
  std::string output;

  void declare(mr::Flags& flags) {
    flags.add("input", input, "Input file pattern").required();
    flags.add("output", output, "Output path prefix").required();
  }
};

std::string to_line(const mr::KV<std::string, mr::Iterable<std::int64_t>>& ones) {
  return fmt::format("{}: {}", ones.key, std::accumulate(ones.value.begin(), ones.value.end(), std::int64_t{0}));
}

void build(mr::Pipeline& p, const Options& options) {
  p | mr::TextIO::read(options.input) | mr::FlatMap(mr::words) |
      mr::Map([](std::string word) { return mr::KV{std::move(word), std::int64_t{1}}; }) | mr::GroupByKey() |
      mr::Map(to_line) | mr::TextIO::write(options.output);
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
