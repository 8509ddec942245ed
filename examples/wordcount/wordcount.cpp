// Counts the words in text files, and writes a line of "word: count" for each.
#include <millrace/millrace.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace mr = millrace;

namespace {

struct Options {
  std::string input = "docs/*.md";
  std::string encoding = mr::kUtf8;
  std::string output;

  void declare(mr::Flags& flags) {
    flags.add("input", input, "Input file pattern");
    flags.add("encoding", encoding, "The input's encoding, such as windows-1252, or raw to take its bytes as they are");
    flags.add("output", output, "Output path prefix").required();
  }
};

using WordCount = mr::KV<std::string, std::int64_t>;

struct CountWords {
  static mr::PCollection<WordCount> expand(const mr::PCollection<std::string>& lines) {
    return lines
        .apply("ExtractWords", mr::FlatMap([](const std::string& line, mr::Output<std::string>& out) {
                 for (const std::string_view word : mr::words(line)) out.emit(word);
               }))
        .apply("Count", mr::Count::per_element());
  }
};

std::string to_line(const WordCount& count) { return fmt::format("{}: {}", count.key, count.value); }

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    p | mr::TextIO::read(options.input).with_encoding(options.encoding) | CountWords{} |
        mr::named("Format", mr::Map(to_line)) | mr::TextIO::write(options.output);
  });
}
