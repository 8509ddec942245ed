#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "connectors/cloud/object_store.h"
#include "millrace/fs/file_system.h"

namespace millrace::cloud {

/// What a listing has told of an object, which may have been replaced since.
struct KnownObject {
  std::string version{};  ///< It is empty if nothing is known.
  std::uint64_t size = 0;
  std::shared_ptr<const std::string> contents{};  ///< It is null unless they have been fetched.
};

/// It reads ahead while it is read in order, and throws if the object is replaced meanwhile.
std::unique_ptr<ReadableFile> open_object(ObjectStore& store, ObjectName name, KnownObject known = {});

/// `on_closed` is told the size, once the object exists.
std::unique_ptr<WritableFile> create_object(ObjectStore& store, ObjectName name,
                                            std::function<void(std::int64_t)> on_closed);

}  // namespace millrace::cloud
