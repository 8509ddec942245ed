#include <rapidcheck.h>

#include "io/line_reader.h"
#include "millrace/fs/glob.h"
#include "support/files.h"
#include "support/pipelines.h"
#include "support/text_reading.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

constexpr std::string_view kMark = "\xEF\xBB\xBF";

/// The obvious way, on the whole text.
Strings plain_lines(std::string_view text, const TextFormat& format) {
  if (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  const Strings endings = format.delimiter ? Strings{*format.delimiter} : Strings{"\r\n", "\n", "\r"};
  Strings lines{""};
  while (!text.empty()) {
    const auto ending = std::ranges::find_if(endings, [&](const std::string& each) { return text.starts_with(each); });
    if (ending == endings.end()) lines.back() += text.front();
    else lines.emplace_back();
    text.remove_prefix(ending == endings.end() ? 1 : ending->size());
  }
  if (lines.back().empty()) lines.pop_back();
  lines.erase(lines.begin(), lines.begin() + std::min<Number>(format.header_lines, std::ssize(lines)));
  return lines;
}

Strings read_in_ranges(const FileInfo& file, const TextFormat& format, const std::vector<Number>& cuts) {
  Strings lines;
  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
    detail::LineReader reader(file, format, cuts[i], cuts[i + 1]);
    for (std::optional<std::string_view> line; reader.position() < cuts[i + 1] && (line = reader.next());)
      lines.emplace_back(*line);
  }
  return lines;
}

TEST(TextRead, GivesTheWholeFileForEverySplitOffset) {
  const Scratch folder;
  EXPECT_TRUE(rc::check([&] {
    const TextFormat format{.delimiter = *rc::gen::element<std::optional<std::string>>(std::nullopt, std::nullopt, "|",
                                                                                       "aab", "\r\n", "\xBF|"),
                            .header_lines = *rc::gen::element(0, 0, 1, 3)};
    const auto piece = rc::gen::element<std::string>("a", "b", "\n", "\r", "\r\n", "|", "aab", "é", std::string(kMark));
    std::string text(*rc::gen::element(kMark, std::string_view()));
    for (const std::string& each : *rc::gen::scale(0.4, rc::gen::container<Strings>(piece))) text += each;
    const FileInfo file = match_files(folder.write("text", text)).front();
    RC_ASSERT(detail::is_splittable(format));

    const Strings expected = plain_lines(text, format);
    std::vector<Number> every_offset;
    for (Number cut = 0; cut <= file.size; ++cut) {
      RC_ASSERT(read_in_ranges(file, format, {0, cut, file.size}) == expected);
      every_offset.push_back(cut);
    }
    RC_ASSERT(read_in_ranges(file, format, every_offset) == expected);
  }));
}

TEST(TextRead, FindsAnEndingThatStraddlesItsBuffer) {
  const Scratch folder;
  for (const std::string ending : {"\r\n", "\r", "<end>"}) {
    const TextFormat format{.delimiter = ending[0] == '<' ? std::optional(ending) : std::nullopt};
    for (std::size_t length = 65530; length <= 65538; ++length) {
      const std::string first(length, 'x');
      const FileInfo file = match_files(folder.write("text", fmt::format("{0}{1}second{1}", first, ending))).front();
      for (const Number cut : {0, 1, 20}) {
        EXPECT_TRUE(read_in_ranges(file, format, {0, cut, file.size}) == (Strings{first, "second"}))
            << length << " " << cut;
      }
    }
  }
}

TEST(TextRead, ReadsFilesAsPeopleSaveThem) {
  const Scratch folder;
  for (const std::string text : {"a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb",
                                 "\xEF\xBB\xBF"
                                 "a\n\nb"}) {
    EXPECT_THAT(read(TextIO::read(folder.write("text", text))), ElementsAre("", "a", "b"));
  }
  EXPECT_THAT(read(TextIO::read(folder.write("text", ""))), ElementsAre());
}

TEST(TextRead, SkipsTheHeaderOfEachMatchingFileOnEveryEngineShape) {
  const Scratch folder;
  folder.shell(
      "(echo id; seq 1 3000) > a.txt; (echo id; seq 3001 4000) | gzip > b.txt.GZ; echo id > c.txt; echo 1 > other");
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    const auto numbers = p | TextIO::read(folder.path("*.txt*")).skip_header_lines(1).with_split_size({1000}) |
                         Reshuffle() | Map([](const std::string& line) { return std::stoll(line); });
    EXPECT_THAT(run_sorted(p, numbers | Sum::globally()), ElementsAre(4000 * 4001 / 2)) << shape.job_name;
  }
}

TEST(TextRead, DoesNotSplitOnADelimiterThatOverlapsItself) {
  const Scratch folder;
  const auto paragraphs =
      TextIO::read(folder.write("text", "a\n\n\nb\n\n\n\nc")).with_delimiter("\n\n").with_split_size({1});
  EXPECT_THAT(read(paragraphs), ElementsAre("", "\nb", "a", "c"));
}

TEST(TextRead, LeadsALaterStepsErrorToTheFileAndLine) {
  const Scratch folder;
  folder.shell("(echo id; seq 2 5000) > plain; gzip -k plain");
  for (const PipelineOptions& shape : engine_shapes()) {
    for (const std::string name : {"plain", "plain.gz"}) {
      for (const Number line : {2, 1025, 3333, 5000}) {
        Pipeline p(shape);
        p | TextIO::read(folder.path(name)).skip_header_lines(1).with_split_size(KiB(8)) |
            Map([](const std::string& text) { return std::stoll(text); }) | Map([line](Number number) {
              if (number == line) throw std::runtime_error("unlucky");
              return number;
            });
        const std::string error = message_of<PipelineError>([&] { p.run().wait_until_finish(); });
        // A batch that another worker took over has no place, and a wrong one is never given.
        if (shape.workers > 1 && error.find("read from") == std::string::npos) continue;
        EXPECT_THAT(error, Mentions(fmt::format("unlucky (read from {}, line {})", folder.path(name), line)))
            << shape.job_name;
      }
    }
  }
}

TEST(TextRead, NamesWhatItCannotRead) {
  const Scratch folder;
  folder.shell("echo text | iconv -t UTF-16 > wide.txt; echo text | iconv -t UTF-32 | gzip > wider.gz");
  EXPECT_THAT(read_failure(TextIO::read(folder.path("*.csv"))), Mentions("no file matches", folder.path("*.csv")));
  EXPECT_THAT(read(TextIO::read(folder.path("*.csv")).allow_empty_match()), ElementsAre());
  EXPECT_THAT(read_failure(TextIO::read(folder.path("wide.txt"))), Mentions("wide.txt is UTF-16"));
  EXPECT_THAT(read_failure(TextIO::read(folder.path("wider.gz"))), Mentions("wider.gz is UTF-32"));
  EXPECT_THAT(read_failure(TextIO::read("gs://bucket/*")), Mentions("Millrace::cloud"));
  EXPECT_THAT(
      read_failure(TextIO::read(folder.write("long", "ok\n" + std::string(200000, 'x'))).with_longest_line(KiB(100))),
      Mentions("long has a line of more than 102400 bytes, at byte 3"));
}

}  // namespace
}  // namespace millrace::test
