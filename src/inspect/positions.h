// A source's positions are the restrictions in the queue of its splittable step.
#pragma once

#include "inspect/data_files.h"
#include "inspect/json_writer.h"
#include "inspect/value_type.h"

namespace millrace::inspect {

/// Says whether one of the manifest's steps holds a source's restrictions. The manifest does not mark them, so they are
/// known by their types: those of the library's sources, an `OffsetRange`, or anything that is paired with an impulse.
bool holds_positions(const checkpoint::Manifest& manifest, const checkpoint::SavedStep& step);

/// Returns an array with an object for each partition, shard or range of a file. Any restriction that is not the
/// library's is given whole. Throws `UnknownEncoding` if that has a user's coder that `coders` lacks.
Json read_positions(const checkpoint::SavedStep& step, const CoderLayouts& coders, BlobCopier& copier);

}  // namespace millrace::inspect
