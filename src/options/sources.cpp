#include "options/sources.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/byte_order_mark.h"
#include "base/environment.h"
#include "options/flag_name.h"

namespace millrace::detail {
namespace {

[[noreturn]] void refuse_unknown(const Flags& flags, std::string_view name, std::string_view as_written) {
  std::string hint = "--help lists the options";
  const auto slips = [name](const Flag& flag) { return slips_between(name, flag.spec().name); };
  const Flag& nearest = *std::ranges::min_element(flags.all(), {}, slips);
  if (slips(nearest) <= 2) hint = fmt::format("did you mean --{}?", nearest.spec().name);
  throw OptionsError(fmt::format("unknown option {}; {}", as_written, hint));
}

void check_single(const Flag& flag, const Setting& setting) {
  if (flag.spec().repeats || setting.texts.size() == 1) return;
  throw OptionsError(fmt::format("{} takes one value; put quotes around one with spaces or commas", setting.origin));
}

}  // namespace

// CLI11 would quote a stray argument in its errors, and one may be a secret.
Settings read_command_line(const Flags& flags, std::span<const char* const> arguments) {
  Settings settings;
  std::string previous = "the program's name";
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (!argument.starts_with('-')) {
      // The argument is not shown: it may be the rest of a secret.
      throw OptionsError(
          fmt::format("unexpected argument after {}; write options as --name=value, and put quotes around "
                      "a pattern or a value with spaces",
                      previous));
    }
    const std::string_view written = argument.substr(0, argument.find('='));
    const Flag* flag = flags.find(written);
    if (flag == nullptr) refuse_unknown(flags, written, written);
    Setting& setting = settings[flag];
    setting.origin = previous = written;
    if (written.size() < argument.size()) {
      setting.texts.emplace_back(argument.substr(written.size() + 1));
    } else if (flag->spec().placeholder.empty()) {
      setting.texts.emplace_back("true");
    } else if (i + 1 < arguments.size() && !std::string_view(arguments[i + 1]).starts_with("--")) {
      setting.texts.emplace_back(arguments[++i]);
    } else {
      throw OptionsError(fmt::format("{} needs a value", written));
    }
    if (!flag->spec().repeats && setting.texts.front() != setting.texts.back()) {
      throw OptionsError(fmt::format("{} is given twice, with different values", written));
    }
  }
  return settings;
}

Settings read_environment(const Flags& flags) {
  Settings settings;
  for (const Flag& flag : flags.all()) {
    const std::string variable = environment_variable_of(flag.spec().name);
    if (std::string value = environment_variable(variable.c_str()); !value.empty())
      settings[&flag] = {{std::move(value)}, variable};
  }
  return settings;
}

Settings read_config_file(const Flags& flags, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    const std::string reason = std::generic_category().message(file ? EISDIR : errno);
    throw OptionsError(fmt::format("cannot read the config file {}: {}", path, reason));
  }
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) {
    throw OptionsError(fmt::format("the config file {} is UTF-16 or binary; save it as UTF-8", path));
  }
  std::istringstream lines(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));

  std::vector<CLI::ConfigItem> items;
  try {
    items = CLI::ConfigTOML().from_config(lines);
  } catch (const std::exception&) {  // The parser's message may quote a secret.
    throw OptionsError(fmt::format("the config file {} has a malformed string; write each \\ in quotes as \\\\", path));
  }
  Settings settings;
  for (const CLI::ConfigItem& item : items) {
    if (item.name == "++" || item.name == "--") continue;  // The start and end of a section, which only group keys.
    // On a line that lacks its =, the rest may be a secret.
    const std::string name = item.name.substr(0, item.name.find_first_of(" \t:"));
    const std::string origin = fmt::format("\"{}\" in {}", name, path);
    if (name != item.name) throw OptionsError(fmt::format("{} must be written as name = value", origin));
    const Flag* flag = flags.find(name);
    if (flag == nullptr) refuse_unknown(flags, name, origin);
    Setting& setting = settings[flag];
    setting.origin = origin;
    setting.texts.insert(setting.texts.end(), item.inputs.begin(), item.inputs.end());
    check_single(*flag, setting);
  }
  return settings;
}

}  // namespace millrace::detail
