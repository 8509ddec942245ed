#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/signature.h"
#include "millrace/base/hash.h"
#include "millrace/base/time.h"
#include "millrace/coders/evolution.h"

// These structs are the format, as docs/checkpoint-format.md describes it. A change to any needs a new version, a
// reader for the old one and a fixture.
namespace millrace::checkpoint {

inline constexpr std::uint32_t kFormatVersion = 4;

/// A blob is some bytes in a data file. Later checkpoints refer to them for as long as they are current.
struct Blob {
  std::uint64_t end() const { return offset + size; }
  std::uint64_t live_bytes() const { return size - skipped; }
  friend auto operator<=>(const Blob&, const Blob&) = default;

  std::uint64_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;

  /// This many bytes at its start are no longer in use. The checksum still covers them.
  std::uint64_t skipped = 0;
};

enum class PartKind : std::uint8_t {
  kRecords,  ///< A sorted run, a batch or a list of files, as the step's role says.
  kPages,    ///< Pages of a keyed step's large values.
};

struct Part {
  std::uint32_t key_group = 0;
  Blob blob{};
  PartKind kind = PartKind::kRecords;

  /// For a batch that was in a keyed step's queue, the watermark that had come before it.
  std::optional<Timestamp> watermark{};
};

struct Hold {
  std::uint32_t key_group = 0;
  Timestamp time{};
  std::int64_t count = 0;
};

enum class Role : std::uint8_t {
  kImpulse,  ///< It has fired. Its one part, if any, lists the files that its source has found.
  kQueued,   ///< Batches that await the step: restrictions, stable input, or all that went into a view.
  kWaiting,  ///< Batches that await an unbounded side input.
  kKeyed,    ///< Sorted runs.
};

/// See `graph::ValuesDigest`.
struct SavedDigest {
  std::uint64_t type = 0;
  std::uint64_t values = 0;
};

struct SavedStep {
  std::string name{};
  Role role = Role::kImpulse;
  Signature signature{};
  std::optional<detail::StoredCoder> key{};
  std::map<std::string, detail::StoredCoder> schemas{};
  std::optional<Timestamp> watermark{};         ///< What a keyed step has been promised.
  std::optional<Timestamp> output_watermark{};  ///< What the step's stage has promised those after it.

  std::optional<SavedDigest> digest{};
  std::vector<Part> parts{};
  std::vector<Hold> holds{};

  /// Set for the queue of a step that only a counter tells from another. It is a hash of the names of all the job's
  /// steps, since the counter means the same only while those do.
  std::optional<std::uint64_t> step_names{};

  bool has_state() const { return role == Role::kImpulse || !parts.empty(); }

  /// The furthest watermark that the step is known to have reached.
  Timestamp reached() const {
    return std::max(watermark.value_or(kMinTimestamp), output_watermark.value_or(kMinTimestamp));
  }
};

enum class Status : std::uint8_t { kRunning, kDraining, kDrained, kFinished };

/// The flags with which a run was started from a savepoint or an earlier checkpoint.
struct StartFlags {
  std::string start_from{};
  std::uint64_t abandon_run = 0;
  std::uint64_t program = 0;  ///< A hash of the program's file.
};

/// Marks the manifest by which `--start_from` began a run.
struct NewRun {
  std::uint64_t resumed = 0;  ///< What sinks prepared for later checkpoints than this one belongs to no checkpoint.
  bool goes_back = false;     ///< The job had gone further.
};

/// How a checkpoint stands to the others of its job.
struct History {
  /// The number that this state first had. A manifest may be written again under a later one.
  std::uint64_t captured_as = 0;

  std::uint64_t runs_added = 0;             ///< What `--start_from` has added to the job's run number.
  std::uint64_t first_job = 0;              ///< For a second job, the id of the job from whose state it started.
  std::optional<StartFlags> start_flags{};  ///< They have had their effect, and are still on the command line.
  std::optional<NewRun> new_run{};
  bool awaits_publishing = false;  ///< It holds output that the job publishes once it is durable.
  bool is_savepoint = false;
};

struct Manifest {
  /// A drain and a `--start_from` each begin a run, which has a higher number than any before it.
  std::uint64_t run() const { return generation + history.runs_added + 1; }

  std::uint64_t id = 0;
  std::uint64_t job_id = 0;
  std::uint64_t generation = 0;
  Status status = Status::kRunning;
  std::vector<SavedStep> steps{};
  std::optional<Timestamp> clock{};  ///< The job's processing time.

  // These are the values of `--rename_state` and `--drop_state` that have had their effect on these steps.
  std::vector<std::string> renames{};
  std::vector<std::string> drops{};

  /// It is random for each run, so that a job can tell a manifest of its own from a successor's.
  std::uint64_t writer = 0;

  /// The number of key groups among which keys were divided.
  std::uint32_t key_groups = detail::kKeyGroups;

  History history{};
};

/// A manifest is whole, but a build with another format wrote it.
class ForeignFormat : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string encode_manifest(const Manifest& manifest);

/// Throws `ForeignFormat` or, for damage, `std::runtime_error`. The message says what is wrong, and has no subject.
Manifest decode_manifest(std::string_view bytes);

}  // namespace millrace::checkpoint
