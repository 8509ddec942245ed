#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/base/time.h"
#include "millrace/coders/evolution.h"

// These structs are the format, as docs/checkpoint-format.md describes it. A change to any needs a new version, a
// reader for the old one and a fixture.
namespace millrace::checkpoint {

inline constexpr std::uint32_t kFormatVersion = 1;

/// Bytes in a data file. Later checkpoints refer to them for as long as they are current.
struct Blob {
  std::uint64_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
};

struct Part {
  std::uint32_t key_group = 0;
  Blob blob{};
};

struct Hold {
  std::uint32_t key_group = 0;
  Timestamp time{};
  std::int64_t count = 0;
};

enum class Role : std::uint8_t {
  kImpulse,  ///< It has fired.
  kQueued,   ///< Batches that await the step: restrictions, stable input, or all that went into a view.
  kWaiting,  ///< Batches that await an unbounded side input.
  kKeyed,    ///< Sorted runs.
};

struct SavedStep {
  std::string name{};
  Role role = Role::kImpulse;
  std::string signature{};  ///< Must not change: the windowing, the kind of state, the key's coder, the source.
  std::map<std::string, detail::StoredCoder> schemas{};
  std::optional<Timestamp> watermark{};
  std::vector<Part> parts{};
  std::vector<Hold> holds{};

  bool has_state() const { return role == Role::kImpulse || !parts.empty(); }
};

enum class Status : std::uint8_t { kRunning, kDraining, kDrained, kFinished };

struct Manifest {
  std::uint64_t id = 0;
  std::uint64_t job_id = 0;
  std::uint64_t generation = 0;
  Status status = Status::kRunning;
  std::vector<SavedStep> steps{};
};

std::string encode_manifest(const Manifest& manifest);

/// Throws `std::runtime_error`, with what is wrong, for damage or a later version.
Manifest decode_manifest(std::string_view bytes);

}  // namespace millrace::checkpoint
