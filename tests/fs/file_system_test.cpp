#include "millrace/fs/file_system.h"

#include <gmock/gmock.h>

#include "millrace/fs/glob.h"
#include "support/errors.h"
#include "support/files.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> matches(const Scratch& folder, const std::string& pattern) {
  std::vector<std::string> names;
  for (const FileInfo& file : match_files(folder.path(pattern)))
    names.push_back(file.path.substr(folder.root().size() + 1));
  return names;
}

TEST(Glob, MatchesAsAShellDoes) {
  const Scratch folder;
  for (const char* name : {"a.txt", "b.txt", "c.log", ".hidden.txt", "d.txt/e.txt", "d.txt/deep/f.txt"})
    folder.write(name, "");
  folder.shell("ln -s .. d.txt/up");
  EXPECT_THAT(matches(folder, "*.txt"), ElementsAre("a.txt", "b.txt"));
  EXPECT_THAT(matches(folder, "[b-c].???"), ElementsAre("b.txt", "c.log"));
  EXPECT_THAT(matches(folder, "*/e.txt"), ElementsAre("d.txt/e.txt"));
  EXPECT_THAT(matches(folder, "**/*.txt"), ElementsAre("a.txt", "b.txt", "d.txt/deep/f.txt", "d.txt/e.txt"));
  EXPECT_THAT(matches(folder, "d.txt/**"), ElementsAre("d.txt/deep/f.txt", "d.txt/e.txt"));
  EXPECT_THAT(matches(folder, "missing/*"), ElementsAre());
}

TEST(Glob, TakesWhatExistsAsWrittenLiterally) {
  const Scratch folder;
  for (const char* name : {"report [1].txt", "report 1.txt", "data [old]/x.txt"}) folder.write(name, "");
  EXPECT_THAT(matches(folder, "report [1].txt"), ElementsAre("report [1].txt"));
  EXPECT_THAT(matches(folder, "data [old]/*.txt"), ElementsAre("data [old]/x.txt"));
}

TEST(Glob, ExpandsBraces) {
  const Scratch folder;
  for (const char* name : {"a.csv", "b.csv", "c.tsv", "x/1.csv", "y/z/2.csv", "{a,c}.txt", "{q}.txt", ",.txt"})
    folder.write(name, "");
  EXPECT_THAT(matches(folder, "{a,b,a,gone}.csv"), ElementsAre("a.csv", "b.csv"));
  EXPECT_THAT(matches(folder, "*.{c,t}sv"), ElementsAre("a.csv", "b.csv", "c.tsv"));
  EXPECT_THAT(matches(folder, "{x,y/{z,w}}/*"), ElementsAre("x/1.csv", "y/z/2.csv"));
  EXPECT_THAT(matches(folder, "{x,y}"), ElementsAre("x/1.csv", "y/z/2.csv"));
  EXPECT_THAT(matches(folder, "{,x/}{a,1}.csv"), ElementsAre("a.csv", "x/1.csv"));
  EXPECT_THAT(matches(folder, "{a,c}.txt"), ElementsAre("{a,c}.txt"));
  EXPECT_THAT(matches(folder, "\\{a,c}.*"), ElementsAre("{a,c}.txt"));
  EXPECT_THAT(matches(folder, "{q}.*"), ElementsAre("{q}.txt"));
  EXPECT_THAT(matches(folder, "[{,}].txt"), ElementsAre(",.txt"));
  std::string endless;
  for (int i = 0; i < 40; ++i) endless += "{a,b}";
  EXPECT_THAT(message_of([&] { matches(folder, endless); }), Mentions("too many patterns"));
}

TEST(Glob, SkipsWhatSparkAndHiveLeaveAmongATablesFiles) {
  const Scratch folder;
  for (const char* name : {"t/part-0.csv", "t/day=1/part-1.csv", "t/_col=2/part-2.csv", "t/_mine.csv", "t/_SUCCESS",
                           "t/.part-0.csv.crc", "t/_temporary/0/part-0.csv", "t/_committed_123", "t/_started_123",
                           "t/_delta_log/0.csv", "t/day=1_$folder$", "t/part-3.csv._COPYING_"}) {
    folder.write(name, "");
  }
  const auto is_the_table = ElementsAre("t/_col=2/part-2.csv", "t/day=1/part-1.csv", "t/part-0.csv");
  EXPECT_THAT(matches(folder, "t"), is_the_table);
  EXPECT_THAT(matches(folder, "t/"), is_the_table);
  EXPECT_THAT(matches(folder, "t/day=*/"), ElementsAre("t/day=1/part-1.csv"));
  EXPECT_THAT(matches(folder, "t/*"), ElementsAre("t/_mine.csv", "t/part-0.csv"));
  EXPECT_THAT(matches(folder, "t/*/*/*.csv"), ElementsAre());
  EXPECT_THAT(matches(folder, "t/**/part*.csv"), is_the_table);
  // They can still be asked for.
  EXPECT_THAT(matches(folder, "t/_S*"), ElementsAre("t/_SUCCESS"));
  EXPECT_THAT(matches(folder, "t/_temporary"), ElementsAre("t/_temporary/0/part-0.csv"));
}

TEST(Glob, RefusesATableWhoseLogSaysWhichFilesCount) {
  const Scratch folder;
  for (const char* name : {"t/a.parquet", "t/_delta_log/00000000000000000000.json"}) folder.write(name, "");
  EXPECT_THAT(matches(folder, "t"), ElementsAre("t/a.parquet"));
  folder.write("t/_delta_log/00000000000000000001.json", "");
  EXPECT_THAT(message_of([&] { matches(folder, "t"); }), Mentions("Delta Lake", "t/**/*.parquet"));
  EXPECT_THAT(matches(folder, "t/**/*.parquet"), ElementsAre("t/a.parquet"));
}

TEST(Glob, FollowsLinksInAFolderButCountsEachFolderOnce) {
  const Scratch folder;
  for (const char* name : {"t/b/1", "elsewhere/2"}) folder.write(name, "");
  folder.shell("ln -s ../elsewhere t/c && ln -s b t/a && ln -s .. t/b/up");
  EXPECT_THAT(matches(folder, "t"), ElementsAre("t/b/1", "t/c/2"));
}

TEST(Glob, RefusesPipes) {
  const Scratch folder;
  folder.shell("mkfifo pipe");
  EXPECT_THAT(message_of([&] { matches(folder, "pipe"); }), Mentions("is a pipe"));
}

TEST(FileSystem, NamesTheComponentThatServesAScheme) {
  EXPECT_THAT(message_of([] { file_system_for("s3://bucket/key"); }),
              Mentions("s3://", "link the component Millrace::cloud"));
  EXPECT_THAT(message_of([] { file_system_for("hdfs://node/key"); }), Mentions("hdfs://", "register_file_system"));
  EXPECT_EQ(file_system_for("folder/odd://name"), file_system_for("file:///tmp"));
}

TEST(LocalFileSystem, CreatesOnlyIfAbsent) {
  const Scratch folder;
  const auto files = file_system_for(folder.root());
  EXPECT_TRUE(files->create_if_absent("file://" + folder.path("lock"), "first"));
  EXPECT_FALSE(files->create_if_absent(folder.path("lock"), "second"));
  EXPECT_EQ(folder.read("lock"), "first");
  EXPECT_THAT(folder.names(), ElementsAre("lock"));
}

TEST(LocalFileSystem, PublishesIdempotently) {
  const Scratch folder;
  const auto files = file_system_for(folder.root());
  folder.write("final", "old");
  const std::string temporary = folder.write("temporary", "new");
  for (int attempt = 0; attempt < 2; ++attempt) files->publish(temporary, folder.path("final"));
  EXPECT_EQ(folder.read("final"), "new");
  EXPECT_THAT(message_of([&] { files->publish(temporary, folder.path("other")); }),
              Mentions("cannot publish", "other"));
}

TEST(LocalFileSystem, PublishesManyFilesIntoNewFoldersAndIsSafeToRepeat) {
  const Scratch folder;
  std::vector<Publication> files;
  files.reserve(41);
  for (int index = 0; index < 40; ++index) {
    const std::string name = std::to_string(index);
    files.push_back({folder.write(name + ".tmp", name), folder.path("out/" + name + "/part")});
  }
  const std::shared_ptr<FileSystem> disk = file_system_for(folder.root());
  disk->publish_all(std::span(files).first(10));
  disk->publish_all(files);
  EXPECT_THAT(folder.names(), ElementsAre("out"));
  EXPECT_EQ(matches(folder, "out/*/part").size(), 40);
  EXPECT_EQ(folder.read("out/39/part"), "39");

  files.push_back({folder.path("gone.tmp"), folder.path("gone")});
  EXPECT_THAT(message_of([&] { disk->publish_all(files); }), Mentions("cannot publish", "gone"));
}

}  // namespace
}  // namespace millrace::test
