#include <system_error>

#include "millrace/fs/file_system.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

PCollection<std::string> numbered_lines(Pipeline& p, Number count) {
  return p | GenerateSequence(1, count + 1) | Map([](Number x) { return std::to_string(x); });
}

/// Returns the published paths.
Strings write(Number lines, const TextIO::Write& sink, const PipelineOptions& options = {}) {
  Pipeline p(options);
  return run_sorted(p, numbered_lines(p, lines) | sink);
}

TEST(TextWrite, WritesEachLineOnceOnEveryEngineShape) {
  for (const PipelineOptions& shape : engine_shapes()) {
    const Scratch folder;
    write(3000, TextIO::write(folder.path("new/folder/free")), shape);
    write(3000, TextIO::write(folder.path("fixed")).with_num_shards(3), shape);
    EXPECT_NO_THROW(folder.shell("seq 3000 > all && sort -n new/folder/* | cmp all && sort -n fixed-* | cmp all"))
        << shape.job_name;
  }
}

TEST(TextWrite, NamesShardsAsBeamDoesAndGivesEachTheHeader) {
  const Scratch folder;
  EXPECT_THAT(write(1, TextIO::write(folder.path("out")).with_num_shards(2).with_suffix(".csv").with_header("id")),
              ElementsAre(folder.path("out-00000-of-00002.csv"), folder.path("out-00001-of-00002.csv")));
  EXPECT_EQ(folder.read("out-00000-of-00002.csv"), "id\n1\n");
  EXPECT_EQ(folder.read("out-00001-of-00002.csv"), "id\n");
}

TEST(TextWrite, WritesOneEmptyShardForNoLines) {
  const Scratch folder;
  write(0, TextIO::write(folder.path("out")));
  EXPECT_THAT(folder.names(), ElementsAre("out-00000-of-00001"));
  EXPECT_EQ(folder.read("out-00000-of-00001"), "");
}

TEST(TextWrite, IgnoringWindowsWritesAllSessionsToOneSetOfFiles) {
  const Scratch folder;
  Pipeline p;
  const auto at_its_minute = [](const std::string& line) { return Timestamp(std::chrono::minutes(std::stoi(line))); };
  const auto sessions = numbered_lines(p, 100) | WithTimestamps(at_its_minute) |
                        WindowInto(Sessions(std::chrono::seconds(1))) | Count::per_element() | Keys();
  sessions | TextIO::write(folder.path("out")).with_num_shards(1).ignoring_windows();
  sessions | TextIO::write(folder.path("in/")).to_folder([](const std::string&) { return "a"; }).ignoring_windows();
  p.run().wait_until_finish();
  EXPECT_THAT(folder.names(), ElementsAre("in", "out-00000-of-00001"));
  EXPECT_NO_THROW(
      folder.shell("seq 100 > all && sort -n out-* | cmp all && sort -n in/a/part-00000-of-00001 | cmp all"));
}

TEST(TextWrite, RefusesToIgnoreTheWindowsOfAStream) {
  const Scratch folder;
  Pipeline p;
  const auto lines = p | TextIO::read(folder.path("*.log")).watch_for_new_files();
  EXPECT_THAT(message_of([&] { lines | TextIO::write(folder.path("out")).ignoring_windows(); }),
              Mentions("a stream never ends", "ignoring_windows"));
}

TEST(TextWrite, CompressesBySuffix) {
  const Scratch folder;
  for (const char* suffix : {".txt.gz", ".zst"}) write(100000, TextIO::write(folder.path("out")).with_suffix(suffix));
  EXPECT_NO_THROW(
      folder.shell("seq 100000 > all && gzip -dc *.gz | sort -n | cmp all && zstd -dc *.zst | sort -n | cmp all"));
}

TEST(TextWrite, RemovesTheStaleFilesOfItsOwnTemplateAndNothingElse) {
  const Scratch folder;
  Strings kept{
      "o.t-00000-of-00003",     "o.t-00000-of-00003.txt.bak", "o.t-0-of-3.txt",         "o.t-00003-of-00003.txt",
      "oxt-00000-of-00003.txt", "o.t-2-00000-of-00003.txt",   "o.t-0000a-of-00003.txt", "o.t.txt"};
  for (const std::string& name : kept) folder.write(name, "mine");
  for (const std::size_t shards : {3U, 1U})
    write(5, TextIO::write(folder.path("o.t")).with_suffix(".txt").with_num_shards(shards));
  kept.emplace_back("o.t-00000-of-00001.txt");
  EXPECT_EQ(folder.names(), sorted(kept));
}

/// Writes earlier output, then a job that `spoil` makes fail.
template <class Spoil>
void expect_earlier_output_to_survive(const std::string& cause, const Spoil& spoil) {
  const Scratch folder;
  write(1, TextIO::write(folder.path("out")));
  Pipeline p;
  const auto lines = numbered_lines(p, 1000);
  lines | TextIO::write(folder.path("out"));
  spoil(lines, folder);
  const Strings before = folder.names();
  EXPECT_THAT(failure_of(p), Mentions(cause));
  EXPECT_EQ(folder.names(), before);
  EXPECT_EQ(folder.read("out-00000-of-00001"), "1\n");
}

TEST(TextWrite, PublishesNothingIfAnotherStepFailsEvenInItsTeardown) {
  struct FailsLast {
    static void process(Number) {}
    static void teardown() {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      throw std::runtime_error("at the very end");
    }
  };
  expect_earlier_output_to_survive(
      "at the very end", [](const auto& lines, const Scratch&) { lines | Count::globally() | ParDo(FailsLast{}); });
}

TEST(TextWrite, PublishesNothingIfAnotherSinksNameIsTaken) {
  expect_earlier_output_to_survive("is not a file", [](const auto& lines, const Scratch& folder) {
    folder.shell("mkdir other-00001-of-00002");
    lines | TextIO::write(folder.path("other")).with_num_shards(2);
  });
}

/// Takes bytes, and reports that there was no room for them only on closing, as a network file system may.
class FullDisk final : public FileSystem {
  struct File final : WritableFile {
    void append(std::string_view) override {}
    void close() override { throw std::system_error(std::make_error_code(std::errc::no_space_on_device)); }
  };

  std::unique_ptr<WritableFile> create(const std::string&) override { return std::make_unique<File>(); }
  std::optional<FileInfo> stat(const std::string&) override { return std::nullopt; }
  std::vector<std::string> list(const std::string&) override { return {}; }
  std::unique_ptr<ReadableFile> open(const std::string&) override { return nullptr; }
  bool create_if_absent(const std::string&, std::string_view) override { return false; }
  void publish(const std::string&, const std::string&) override { ADD_FAILURE(); }
  void remove(const std::string&) override {}
};

TEST(TextWrite, PublishesNothingIfAnotherSinksDiskIsFull) {
  register_file_system("full", std::make_shared<FullDisk>());
  expect_earlier_output_to_survive("No space left",
                                   [](const auto& lines, const Scratch&) { lines | TextIO::write("full://out"); });
}

TEST(TextWrite, RefusesWhatWouldLoseOrMisplaceFiles) {
  Pipeline p;
  const auto lines = numbered_lines(p, 1);
  lines | named("First", TextIO::write("out/a"));
  EXPECT_THAT(message_of([&] { lines | TextIO::write("./out/a"); }), Mentions("\"First\"", "already uses"));
  EXPECT_THAT(message_of([&] { lines | TextIO::write("out/"); }), Mentions("out/part"));
  EXPECT_THAT(message_of([&] { lines | TextIO::write("b").with_num_shards(0); }), Mentions("from 1 to"));
  EXPECT_THAT(message_of([&] { lines | TextIO::write("s3://bucket/c"); }), Mentions("Millrace::cloud"));
}

}  // namespace
}  // namespace millrace::test
