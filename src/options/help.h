#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "millrace/options/flags.h"

namespace millrace::detail {

/// The text of `--help`. The first `own_flags` of `flags` are the program's, and the rest built in.
std::string help_text(std::string_view program, const Flags& flags, std::size_t own_flags);

}  // namespace millrace::detail
