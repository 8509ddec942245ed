// The signatures here are spelt as version 1 wrote them, and must not follow any change of wording.
#include "checkpoint/manifest.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using checkpoint::SavedPanes;
using checkpoint::SavedWindows;
using checkpoint::Signature;

/// A manifest's first step, with no state, after migration.
checkpoint::SavedStep migrated(const std::string& signature, const std::string& next_step = "Source/Read") {
  using Empty = std::vector<int>;
  const auto step = [&signature](const std::string& name) {
    return std::tuple(name, 0, signature, Empty(), std::optional<Timestamp>(), Empty(), Empty());
  };
  Encoder out;
  out.put_raw("MILLRACE");
  out.put_big_endian(1, 4);
  encode(std::tuple(1, 2, 0, 0, std::vector{step("Source/Impulse"), step(next_step)}), out);
  out.put_big_endian(detail::hash_bytes(out.bytes()), 8);
  return checkpoint::decode_manifest(out.bytes()).steps.at(0);
}

bool is_continued(const std::string& source, const SourceIdentity& by, const std::string& next_step = "Source/Read") {
  return Signature{.source = by}.continues(migrated("a source of " + source, next_step).signature);
}

TEST(Version1, SourcesAreKnownAgain) {
  EXPECT_TRUE(is_continued("its own", {}));
  EXPECT_TRUE(is_continued("3 values", SourceIdentity::values(3)));
  EXPECT_TRUE(is_continued("the numbers from -5 to 9", SourceIdentity::numbers(-5, 9)));
  EXPECT_TRUE(is_continued("the numbers from 0 on", SourceIdentity::numbers_from(0)));
  EXPECT_TRUE(is_continued(R"(the Kafka topics {"a", "b.c"})", SourceIdentity::kafka({"a", "b.c"})));
  EXPECT_TRUE(is_continued("the Kinesis stream s", SourceIdentity::kinesis("s", false)));
  EXPECT_TRUE(is_continued("the Kinesis stream s, up to a limit", SourceIdentity::kinesis("s", true)));
  EXPECT_TRUE(is_continued(R"(the files "a\"b\\c\t\x01\xff\u200b\U000e0001é*")",
                           SourceIdentity::files("a\"b\\c\t\x01\xff\u200b\U000e0001é*")));

  EXPECT_FALSE(is_continued("3 values", SourceIdentity::values(4)));
  EXPECT_FALSE(is_continued("3 values", {}));
  EXPECT_FALSE(is_continued(R"(the files "a*")", SourceIdentity::files("b*")));
}

TEST(Version1, AUsersOwnDescriptionIsKeptEvenIfItReadsLikeTheLibrarys) {
  for (const std::string description : {"the table orders", "3 values", "the files of the archive"}) {
    EXPECT_TRUE(is_continued(description, {.description = description}));
    EXPECT_FALSE(is_continued(description, {.description = "another"}));
  }
}

TEST(Version1, WatchedFilesAreToldFromABatchAndLoseTheirPattern) {
  EXPECT_TRUE(is_continued(R"(the files "a*")", SourceIdentity::watched_files(), "Source/Watch"));
  EXPECT_FALSE(is_continued(R"(the files "a*")", SourceIdentity::files("a*"), "Source/Watch"));
  EXPECT_FALSE(is_continued(R"(the files "a*")", SourceIdentity::watched_files()));
}

TEST(Version1, WindowsAreKnownAgain) {
  using enum SavedWindows::Kind;
  const auto windows = [](const std::string& text) { return migrated("elements in " + text).signature.windows; };
  EXPECT_EQ(migrated("elements in the global window").signature.kind, Signature::Kind::kElements);
  EXPECT_EQ(windows("fixed windows of 60 ms, offset by 5 ms"), (SavedWindows{kSliding, 60ms, 60ms, 5ms}));
  EXPECT_EQ(windows("sliding windows of 60 ms every 20 ms, offset by 0 ms"), (SavedWindows{kSliding, 60ms, 20ms}));
  EXPECT_EQ(windows("sessions with a gap of 7 ms"), (SavedWindows{kSessions, 7ms}));
  EXPECT_EQ(windows(R"(the windows "by "day", in UTC")"),
            (SavedWindows{.kind = kCustom, .name = R"(by "day", in UTC)"}));
}

TEST(Version1, EverySettingOfAGroupingIsKnownAgain) {
  const checkpoint::SavedStep step = migrated(
      "panes of Max by keys of kv<string,struct<time[1/1000s]<i64>,custom:a b>> in sessions with a gap of 7 ms, "
      "already "
      "merged, triggered by AfterWatermark(AfterFirst(AfterCount(3), AfterProcessingTime(5 ms, aligned to 10 ms)), "
      "OrFinally(AfterEach(Never(), Repeatedly(Default())), AfterAll(AfterCount(1)))), with 9 ms of lateness, "
      "accumulating, stamped with the latest time");
  const graph::Windowing windowing{
      .trigger =
          AfterWatermark()
              .with_early_firings(AfterFirst(AfterCount(3), AfterProcessingTime(5ms).aligned_to(10ms)))
              .with_late_firings(OrFinally(AfterEach(Never(), Repeatedly(graph::Trigger{})), AfterAll(AfterCount(1)))),
      .allowed_lateness = 9ms,
      .accumulating = true,
      .timestamp_combiner = TimestampCombiner::kLatest,
      .already_merged = true};
  const Signature now{.kind = Signature::Kind::kPanes,
                      .combiner = "Max",
                      .windows = {SavedWindows::Kind::kSessions, 7ms},
                      .panes = SavedPanes::of(windowing)};
  EXPECT_TRUE(now.continues(step.signature)) << step.signature.describe();
  EXPECT_EQ(step.key.value_or(detail::StoredCoder{}).fingerprint(), "kv<string,struct<time[1/1000s]<i64>,custom:a b>>");
  EXPECT_EQ(migrated("state by keys of i32 in the global window").signature.kind, Signature::Kind::kCells);
}

TEST(Version1, ASignatureThatCannotBeReadMatchesNothingAndIsShownAsItWas) {
  const Signature saved = migrated("groups by keys of i32 in fixed windows of [secret] ms").signature;
  EXPECT_FALSE(Signature{.kind = Signature::Kind::kGroups}.continues(saved));
  EXPECT_THAT(saved.describe(), Mentions("[secret] ms"));
}

}  // namespace
}  // namespace millrace::test
