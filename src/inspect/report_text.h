// The reports of `reports.h` as text for a terminal. No stored text reaches it unescaped.
#pragma once

#include <string>

#include "inspect/json_writer.h"

namespace millrace::inspect {

std::string list_as_text(const Json& report);
std::string show_as_text(const Json& report);
std::string verify_as_text(const Json& report);
std::string largest_as_text(const Json& report);

}  // namespace millrace::inspect
