// Changes to a pipeline that is already in Beam's form.
#pragma once

#include <string>

#include "beam/portable/beam.h"

namespace millrace::expansion {

/// Removes a root transform, and returns it.
model::PTransform remove_transform(model::Pipeline& pipeline, const std::string& id);

/// Has every transform that reads or writes the collection `from` use `to` instead, and removes `from`.
void redirect_collection(model::Components& components, const std::string& from, const std::string& to);

/// Returns the components with `prefix` before each id, wherever that is defined or used.
model::Components with_prefixed_ids(const model::Components& components, const std::string& prefix);

}  // namespace millrace::expansion
