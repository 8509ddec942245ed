// Which checkpoints a folder keeps, and that pruning never takes a file from one of them.
#include <random>
#include <set>

#include "checkpoint/savepoint.h"
#include "checkpoint/store.h"
#include "checkpoint/unreliable_disk.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using checkpoint::FolderReader;
using checkpoint::Manifest;
using checkpoint::Store;
using ::testing::ElementsAre;

/// Commits a checkpoint with a new blob, which holds its number, and the newest `shared` blobs of the last one.
void commit_next(Store& store, std::size_t shared) {
  Manifest manifest{.id = store.latest().id + 1, .job_id = store.latest().job_id, .steps = {{.name = "Step"}}};
  manifest.history.captured_as = manifest.id;
  std::vector<checkpoint::Part>& parts = manifest.steps.front().parts;
  if (!store.latest().steps.empty()) parts = store.latest().steps.front().parts;
  parts.erase(parts.begin(), parts.end() - static_cast<std::ptrdiff_t>(std::min(shared, parts.size())));
  checkpoint::DataFileWriter file = store.create_data_file(store.reserve_data_file());
  parts.push_back({.blob = file.write([&](const auto& take) { take(std::to_string(manifest.id)); })});
  file.close();
  store.commit(manifest);
}

Strings contents_of(const std::string& folder, std::uint64_t id) {
  FolderReader reader(folder);
  const Manifest manifest = reader.read_manifest(id);
  reader.list_data_files();
  Strings contents;
  for (const checkpoint::SavedStep& step : manifest.steps) {
    for (const checkpoint::Part& part : step.parts)
      reader.read(part.blob, [&whole = contents.emplace_back()](std::string_view piece) { whole += piece; });
  }
  return contents;
}

TEST(KeptCheckpoints, ShareTheirFilesAndNoOtherStays) {
  const Scratch folder;
  Store store(folder.root(), false, 3);
  for (int i = 0; i < 10; ++i) commit_next(store, 1);
  EXPECT_THAT(FolderReader(folder.root()).list_checkpoints(), ElementsAre(8, 9, 10));
  EXPECT_THAT(contents_of(folder.root(), 8), ElementsAre("7", "8"));
  // There are three manifests, the files of the blobs 7 to 10, the marker, and the file that names the latest.
  EXPECT_EQ(folder.names().size(), 9);
}

TEST(KeptCheckpoints, AreNotPushedOutByAJobThatKeepsStartingAgain) {
  const Scratch folder;
  {
    Store store(folder.root(), false, 3);
    for (int i = 0; i < 3; ++i) commit_next(store, 0);
  }
  for (int i = 0; i < 5; ++i) Store(folder.root(), true, 3).shut_out_former_owner();
  Store store(folder.root(), true, 3);
  commit_next(store, 0);
  EXPECT_THAT(FolderReader(folder.root()).list_checkpoints(), ElementsAre(2, 8, 9));
}

TEST(KeptCheckpoints, IncludeThePinnedOnes) {
  const Scratch folder;
  Store store(folder.root(), false, 1);
  commit_next(store, 0);
  store.set_pinned({1});
  for (int i = 0; i < 3; ++i) commit_next(store, 0);
  EXPECT_THAT(contents_of(folder.root(), 1), ElementsAre("1"));
  store.set_pinned({});
  commit_next(store, 0);
  EXPECT_THAT(FolderReader(folder.root()).list_checkpoints(), ElementsAre(5));
}

TEST(KeptCheckpoints, AreAllWholeAfterAPowerCutAtAnyStep) {
  const CapturedLog quiet;
  const auto disk = std::make_shared<UnreliableDisk>();
  register_file_system("disk", disk);
  const std::string folder = "disk://state/";
  {
    Store store(folder, false, 3);
    commit_next(store, 0);
  }
  for (std::uint64_t cut = 0; cut < random_cases(300); ++cut) {
    std::mt19937_64 random(cut);
    disk->fail_after(random() % 30, UnreliableDisk::Fault::kPowerCut);
    EXPECT_THROW(
        {
          Store store(folder, false, 1 + (random() % 4));
          while (true) commit_next(store, random() % 4);
        },
        std::system_error);
    disk->repair();
    for (const std::uint64_t id : FolderReader(folder).list_checkpoints())
      ASSERT_EQ(contents_of(folder, id).back(), std::to_string(id)) << "after the cut " << cut;
  }
}

TEST(KeptCheckpoints, ShowWhetherAnEarlierOnesOutputWasPublished) {
  const Scratch folder;
  Store store(folder.root(), false, 10);
  const auto commit = [&store](checkpoint::History history) {
    store.commit({.id = store.latest().id + 1, .steps = {{.name = "Step"}}, .history = std::move(history)});
  };
  const auto awaits = [&folder](std::uint64_t id) {
    FolderReader reader(folder.root());
    return checkpoint::read_for_start(reader, id).history.awaits_publishing;
  };
  commit({.captured_as = 1, .awaits_publishing = true});
  commit({.captured_as = 2, .awaits_publishing = true});
  EXPECT_FALSE(awaits(1));
  EXPECT_TRUE(awaits(2));
  // A rollback discards what the last checkpoint before it held back.
  commit({.captured_as = 3, .new_run = checkpoint::NewRun{1, true}});
  commit({.captured_as = 4});
  EXPECT_TRUE(awaits(2));
}

}  // namespace
}  // namespace millrace::test
