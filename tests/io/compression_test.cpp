#include "support/files.h"
#include "support/text_reading.h"

namespace millrace::test {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;

struct Tool {
  std::string command;
  std::string extension;
};

const std::vector<Tool>& tools() {
  static const std::vector<Tool> all{
      {"gzip", ".gz"}, {"zstd", ".zst"}, {"bzip2", ".bz2"}, {"xz", ".xz"}, {"lz4", ".lz4"}};
  return all;
}

Number sum_of(const TextIO::Read& source) {
  Pipeline p;
  return run_sorted(p, p | source | Map([](const std::string& line) { return std::stoll(line); }) | Sum::globally())
      .at(0);
}

TEST(Compression, GoesByContentsWhateverTheName) {
  const Scratch folder;
  for (const std::string command : {"gzip", "zstd", "zstd --long=31", "bzip2", "xz", "xz --format=lzma", "lz4",
                                    "gzip | gzip", "xz | gzip", "cat"}) {
    folder.shell(fmt::format("seq 100000 | {} > bare && cp bare named.txt && cp bare named.gz", command));
    for (const char* name : {"bare", "named.txt", "named.gz"})
      EXPECT_EQ(sum_of(TextIO::read(folder.path(name)).with_split_size(KiB(4))), 5'000'050'000) << command << name;
  }
}

TEST(Compression, LeavesTextThatOnlyLooksLikeIt) {
  const Scratch folder;
  for (const std::string line : {"BZh9 is how bzip2 starts", "PK", "begin 644 file", "070701", "]", "Rar!", "LZIP"})
    EXPECT_THAT(read(TextIO::read(folder.write("text", line + "\n"))), ElementsAre(line));
  const std::string after_hole = std::string(2000, '\0') + "line";
  EXPECT_THAT(read(TextIO::read(folder.write("text", after_hole))), ElementsAre(after_hole));
}

TEST(Compression, ReadsEveryMemberOfAFile) {
  const Scratch folder;
  for (const Tool& tool : tools()) {
    folder.shell(fmt::format(R"((printf 'a\nb' | {0}; printf 'c\r\n' | {0}) > text)", tool.command));
    if (tool.command == "gzip") folder.shell("(gzip < /dev/null; head -c 9 /dev/zero) >> text");
    EXPECT_THAT(read(TextIO::read(folder.path("text"))), ElementsAre("a", "bc")) << tool.command;
    folder.shell(fmt::format("{} < /dev/null > empty", tool.command));
    EXPECT_THAT(read(TextIO::read(folder.path("empty"))), ElementsAre()) << tool.command;
  }
}

TEST(Compression, RefusesAFileCutAtAnyByte) {
  const Scratch folder;
  for (const Tool& tool : tools()) {
    folder.shell(fmt::format("seq 20 | {} > member", tool.command));
    const std::string member = folder.read("member");
    for (std::size_t size = 0; size < 2 * member.size(); ++size) {
      if (size == member.size()) continue;
      const std::string path = folder.write("cut" + tool.extension, (member + member).substr(0, size));
      EXPECT_THAT(read_failure(TextIO::read(path)), Mentions(path + " is truncated")) << size;
    }
    EXPECT_THAT(read_failure(TextIO::read(folder.write("junk", member + "junk that is longer than a header"))),
                AnyOf(Mentions("is not valid"), Mentions("other data")))
        << tool.command;
  }
}

TEST(Compression, NeverGivesWrongLinesForADamagedByte) {
  const Scratch folder;
  for (const Tool& tool : tools()) {
    folder.shell(fmt::format("seq 3000 | {} > whole", tool.command));
    std::string damaged = folder.read("whole");
    damaged[damaged.size() / 2] ^= 1;
    EXPECT_THAT(read_failure(TextIO::read(folder.write("bad", damaged)).with_encoding(kRawBytes)),
                AnyOf(Mentions("bad is not valid"), Mentions("bad is truncated or damaged")))
        << tool.command;
  }
}

TEST(Compression, RefusesAnArchiveByNameButGivesItWhole) {
  const Scratch folder;
  folder.shell("seq 9 > a && for kind in zip tar tar.gz tar.xz 7z; do bsdtar -a -cf x.$kind a; done");
  for (const auto& [name, kind] : std::vector<std::pair<std::string, std::string>>{
           {"x.zip", "zip"}, {"x.tar", "tar"}, {"x.tar.gz", "tar"}, {"x.tar.xz", "tar"}, {"x.7z", "7-Zip"}}) {
    EXPECT_THAT(read_failure(TextIO::read(folder.path(name)).with_split_size({50})),
                Mentions(fmt::format("{} is a {} archive", name, kind)));
  }
  Pipeline p;
  const auto size_of = [](const FileContents& file) { return file.contents.text().size(); };
  EXPECT_THAT(run_sorted(p, p | FileIO::match(folder.path("x.zip")) | FileIO::read_matches() | Map(size_of)),
              ElementsAre(folder.read("x.zip").size()));
}

TEST(Compression, RefusesAFileThatInflatesWithoutEnd) {
  const Scratch folder;
  folder.shell(
      "head -c 20M /dev/zero | tr '\\0' x | gzip > part && for i in $(seq 50); do cat part; done > one_line;"
      "yes $(printf %099999d 0) | head -c 100M | zstd > part && for i in $(seq 100); do cat part; done > many_lines;"
      "echo deep | gzip | gzip | gzip | gzip | gzip > layers");
  for (const char* name : {"one_line", "many_lines"}) {
    Pipeline p;
    p | TextIO::read(folder.path(name)) | Count::globally();
    EXPECT_THAT(message_of<PipelineError>([&] { p.run().wait_until_finish(); }),
                Mentions(name, "inflates as no real data does"));
  }
  EXPECT_THAT(read_failure(TextIO::read(folder.path("layers"))), Mentions("compressed more than 4 times"));
}

TEST(Compression, WritesWhatTheSuffixSays) {
  for (const Tool& tool : tools()) {
    if (tool.command == "lz4") continue;
    for (const int lines : {0, 50000}) {
      const Scratch folder;
      folder.shell(fmt::format("seq {} > in", lines));
      Pipeline p;
      p | TextIO::read(folder.path("in")) |
          TextIO::write(folder.path("out")).with_suffix(".txt" + tool.extension).with_num_shards(1);
      p.run().wait_until_finish();
      folder.shell(fmt::format("{0} -dc out-* > lines && sort -n lines > back", tool.command));
      EXPECT_EQ(folder.read("back"), folder.read("in")) << tool.command;
    }
  }
}

TEST(Compression, RefusesASuffixThatItCannotWrite) {
  for (const char* suffix : {".zip", ".csv.snappy", ".tar.gz", ".lz4"}) {
    Pipeline p;
    EXPECT_THAT(message_of<PipelineError>([&] { p | Create(Strings{"a"}) | TextIO::write("x").with_suffix(suffix); }),
                Mentions(suffix, "cannot be written"));
  }
}

}  // namespace
}  // namespace millrace::test
