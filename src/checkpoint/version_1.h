#pragma once

#include "checkpoint/manifest.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::checkpoint {

/// Reads the body of a version 1 manifest, as the present version would have written it.
Manifest migrate_version_1(Decoder& body);

}  // namespace millrace::checkpoint
