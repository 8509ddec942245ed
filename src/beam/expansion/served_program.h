// One use of a served transform is a program of its own, whose first and last steps stand for the caller's pipeline.
#pragma once

#include <map>
#include <string>

#include "beam/portable/program.h"
#include "beam/rows/scalar_type.h"
#include "millrace/expansion/expansion_service.h"

namespace millrace::expansion {

using Catalog = std::map<std::string, detail::ServedTransform>;

// Once its placeholders are replaced, such a program's pipeline has collections with these ids, which the caller's
// pipeline writes and reads.
inline constexpr const char* kCallersInput = "input";
inline constexpr const char* kCallersOutput = "output";

/// All that the steps of one use depend on. A worker gets it as an argument, and builds the same program from it.
struct Use {
  std::string name_space{};  ///< It tells two uses with the same settings apart, so that they share no worker's caches.
  std::string payload{};     ///< An encoded `SchemaTransformPayload`, with the transform's name and settings.
  std::string windowing{};   ///< The input's encoded `WindowingStrategy`.
  bool is_unbounded = false;
  std::string runner = "portable";
  bool is_streaming = false;
};

/// Returns the transform that the use names. Throws, and lists those that there are, if there is none.
const detail::ServedTransform& transform_of(const Use& use, const Catalog& catalog);

/// Returns the schema of the transform's settings. Each may be null, which leaves it at its default.
rows::RowSchema settings_schema(const detail::ServedTransform& transform);

/// Applies the transform. Throws if its settings are wrong, or if it refuses them or its input.
portable::Program build_program(const Use& use, const Catalog& catalog, PipelineOptions options);

}  // namespace millrace::expansion
