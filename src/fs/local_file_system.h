#pragma once

#include <memory>

#include "millrace/fs/file_system.h"

namespace millrace::detail {

/// Serves plain paths and those that start with `file://`.
std::shared_ptr<FileSystem> make_local_file_system();

}  // namespace millrace::detail
