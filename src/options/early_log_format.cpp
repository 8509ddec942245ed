#include "options/early_log_format.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "base/log_control.h"
#include "options/flag_name.h"

namespace millrace::detail {

Settings skim_for_log_format(const Flags& flags, std::span<const char* const> arguments) {
  const Flag* const flag = flags.find("log_format");
  Settings settings = read_environment(flags);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view name = argument.substr(0, argument.find('='));
    if (!name.starts_with('-') || flags.find(name) != flag) continue;
    if (name.size() < argument.size()) {
      settings[flag].texts = {std::string(argument.substr(name.size() + 1))};
    } else if (i + 1 < arguments.size()) {
      settings[flag].texts = {arguments[i + 1]};
    }
  }
  return settings;
}

void follow_log_format(const Flags& flags, const Settings& settings, const MonitorOptions& monitor) {
  const Flag* const flag = flags.find("log_format");
  const auto setting = settings.find(flag);
  if (flag->spec().variable != &monitor.log_format || setting == settings.end()) return;
  const auto is_json = [](const std::string& text) { return lower_case(text) == "json"; };
  if (std::ranges::any_of(setting->second.texts, is_json)) set_log_as_json(true);
}

}  // namespace millrace::detail
