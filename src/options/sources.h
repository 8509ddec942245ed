#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "millrace/options/flags.h"

// The three places that options come from. Each throws `OptionsError` for a name that no flag has.
namespace millrace::detail {

struct Setting {
  std::vector<std::string> texts;
  std::string origin;  ///< How to name it in a message: the flag, the variable or the file's key.
};

using Settings = std::map<const Flag*, Setting>;

Settings read_command_line(const Flags& flags, std::span<const char* const> arguments);
Settings read_environment(const Flags& flags);
Settings read_config_file(const Flags& flags, const std::string& path);

}  // namespace millrace::detail
