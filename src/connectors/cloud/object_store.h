#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/base/time.h"
#include "millrace/cloud.h"

namespace millrace::cloud {

struct ObjectName {
  std::string path;  ///< Messages name the object by this.
  std::string bucket;
  std::string key;
};

/// What S3 and GCS have in common. Each call retries for a while, and then throws `FatalError`. Only a refusal that
/// concerns one object alone is a plain `std::runtime_error`. Thread-safe.
class ObjectStore {
 public:
  struct Object {
    std::string key;  ///< In a listing, one that ends in a slash is a folder.
    std::int64_t size = 0;
    std::string writer{};   ///< As `put` was given it.
    std::string version{};  ///< A listing and `head` give the same.
    Timestamp modified_at = kMinTimestamp;
  };

  struct Range {
    std::string bytes;    ///< Fewer than were asked for only at the object's end.
    std::string version;  ///< It is empty for a range beyond the object's end.
  };

  struct Listing {
    int page_size = 1'000;
    std::string after{};  ///< The store may leave out this key, and those that sort before it.
  };

  /// Nothing appears unless it is finished. Parts are numbered from 0.
  class Upload {
   public:
    virtual ~Upload() = default;

    /// How many calls of `add` may overlap.
    virtual std::size_t parts_at_once() const = 0;
    virtual void add(std::size_t index, std::string_view part) = 0;

    /// Every call of `add` must have returned.
    virtual void finish(std::size_t index, std::string_view last_part) = 0;
  };

  virtual ~ObjectStore() = default;

  virtual std::optional<Object> head(const ObjectName& name) = 0;

  /// The keys that start with the name's, up to their next slash, for as long as `take` returns true.
  virtual void list(const ObjectName& start, const Listing& listing,
                    const std::function<bool(const Object&)>& take) = 0;

  virtual Range read(const ObjectName& name, std::uint64_t offset, std::size_t size) = 0;

  /// With a `writer`, it returns false rather than replace an object.
  virtual bool put(const ObjectName& name, std::string_view bytes, const std::string& writer) = 0;

  virtual std::unique_ptr<Upload> start_upload(const ObjectName& name) = 0;
  virtual void copy(const ObjectName& from, const ObjectName& to, std::int64_t size) = 0;
  virtual void remove(const ObjectName& name) = 0;
};

std::unique_ptr<ObjectStore> make_s3(const S3Options& options);
std::unique_ptr<ObjectStore> make_gcs(const GcsOptions& options);

}  // namespace millrace::cloud
