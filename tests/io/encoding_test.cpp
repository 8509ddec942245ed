#include "support/files.h"
#include "support/text_reading.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

TEST(Encoding, RefusesTextThatIsNotUtf8WithItsLineAndTheSetting) {
  const Scratch folder;
  folder.shell(R"((echo id; seq 2 30000; printf 'caf\351\n'; seq 99) > plain && gzip -k plain)");
  for (const std::string name : {"plain", "plain.gz"}) {
    EXPECT_THAT(read_failure(TextIO::read(folder.path(name)).skip_header_lines(1).with_split_size(KiB(10))),
                Mentions(name + ", line 30001: the text is not UTF-8", "encoding", "raw"));
  }
}

TEST(Encoding, ChecksEveryCharacterWhereverItsBufferEnds) {
  const Scratch folder;
  // The buffers end after 4 KiB and then about every 64 KiB.
  for (std::size_t before = 4088; before <= 4097; ++before) {
    const std::string start = "a\n" + std::string(before - 2, 'x');
    EXPECT_THAT(read(TextIO::read(folder.write("text", start + "😀世é\nz"))),
                ElementsAre("a", start.substr(2) + "😀世é", "z"));
    for (const std::string bad : {"\xF0\x9F\x98", "\xE9", "\xED\xA0\x80", "\xC0\x80"}) {
      for (const std::string after : {"", "\n", "\nz", "z\n"})
        EXPECT_THAT(read_failure(TextIO::read(folder.write("text", fmt::format("{}{}{}", start, bad, after)))),
                    Mentions("line 2:"));
    }
  }
}

TEST(Encoding, ConvertsWhatIconvWrote) {
  const Scratch folder;
  for (const auto& [encoding, word] : std::vector<std::pair<std::string, std::string>>{{"windows-1252", "café€"},
                                                                                       {"CP1255", "שלום"},
                                                                                       {"Shift_JIS", "表示ソ"},
                                                                                       {"UTF-16", "\u010A😀\u0A0D"},
                                                                                       {"UTF-16BE", "é"},
                                                                                       {"UTF-32", "世"}}) {
    Strings expected;
    expected.reserve(9000);
    std::string text;
    for (int i = 1000; i < 10000; ++i) text += expected.emplace_back(fmt::format("{} {}", i, word)) + "\r\n";
    folder.write("utf8", text);
    folder.shell(fmt::format("iconv -f UTF-8 -t {} utf8 > text && gzip -fk text", encoding));
    for (const char* name : {"text", "text.gz"}) {
      EXPECT_TRUE(read(TextIO::read(folder.path(name)).with_encoding(encoding).with_split_size({9999})) == expected)
          << encoding << " " << name;
    }
  }
}

TEST(Encoding, NamesTheLineThatIsNotInTheGivenOne) {
  using std::string_literals::operator""s;
  const Scratch folder;
  EXPECT_THAT(read_failure(TextIO::read(folder.write("text", "a\nb\x81\n")).with_encoding("windows-1252")),
              Mentions("text, line 2: the text is not windows-1252"));
  for (const std::string& bytes : {"a\0\r\0\n\0\0\xDC"s, "a\0\n\0b"s}) {
    EXPECT_THAT(read_failure(TextIO::read(folder.write("text", bytes)).with_encoding("UTF-16LE")),
                Mentions("text, line 2: the text is not UTF-16LE"));
  }
}

TEST(Encoding, RefusesUtf16EvenWithoutAMarkAndItsAdviceWorks) {
  const Scratch folder;
  for (const std::string encoding : {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"}) {
    folder.shell(fmt::format("echo plain English | iconv -t {} > text", encoding));
    const TextIO::Read source = TextIO::read(folder.path("text"));
    EXPECT_THAT(read_failure(source), Mentions("line 1", "set encoding", '"' + encoding + '"'));
    EXPECT_THAT(read(source.with_encoding(encoding)), ElementsAre("plain English"));
  }
}

TEST(Encoding, GivesRawBytesUntouched) {
  const Scratch folder;
  for (const std::string line : {"caf\xE9", "\xFF\xFEx", "\xEF\xBB\xBFx"})
    EXPECT_THAT(read(TextIO::read(folder.write("text", line + "\n")).with_encoding(kRawBytes)), ElementsAre(line));
}

TEST(Encoding, RefusesAnUnknownNameWhenThePipelineIsBuilt) {
  for (const std::string name : {"klingon", ""}) {
    Pipeline p;
    EXPECT_THAT(message_of<PipelineError>([&] { p | TextIO::read("x").with_encoding(name); }),
                Mentions('"' + name + "\" is no encoding"));
  }
  Pipeline p;
  EXPECT_THAT(message_of<PipelineError>([&] { p | TextIO::read("x").with_encoding("UTF-16").watch_for_new_files(); }),
              Mentions("cannot be watched"));
}

}  // namespace
}  // namespace millrace::test
