#pragma once

#include <string>
#include <string_view>

namespace millrace::detail {

/// Returns 16 random hexadecimal digits.
std::string random_token();

/// Returns a name for the holder of a lease, which identifies this process and one run within it.
std::string name_this_process();

/// Whether that was a process on this machine, and has ended. There is then no need to wait for its leases.
bool is_known_to_be_dead(std::string_view name);

}  // namespace millrace::detail
