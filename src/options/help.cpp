#include "options/help.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace millrace::detail {
namespace {

std::string usage_of(const Flag::Spec& flag) {
  return fmt::format("--{}{}{}", flag.name, flag.placeholder.empty() ? "" : "=", flag.placeholder);
}

std::string remarks_on(const Flag::Spec& flag) {
  std::vector<std::string> remarks;
  if (flag.required) remarks.emplace_back("required");
  if (flag.secret) remarks.emplace_back("secret");
  if (flag.repeats) remarks.emplace_back("may be repeated");
  const std::string value = fmt::format("{}", fmt::join(flag.format(flag.variable), ", "));
  if (!flag.required && !flag.secret && !value.empty()) remarks.push_back("default: " + value);
  return remarks.empty() ? "" : fmt::format(" ({})", fmt::join(remarks, "; "));
}

}  // namespace

std::string help_text(std::string_view program, const Flags& flags, std::size_t own_flags) {
  std::size_t width = 0;
  for (const Flag& flag : flags.all()) width = std::max(width, usage_of(flag.spec()).size());
  std::string text = fmt::format("Usage: {} [OPTIONS]\n", program);
  std::size_t index = 0;
  for (const Flag& flag : flags.all()) {
    if (index == 0 || index == own_flags) text += index == own_flags ? "\nPipeline options:\n" : "\nOptions:\n";
    text +=
        fmt::format("  {:{}}  {}{}\n", usage_of(flag.spec()), width, flag.spec().description, remarks_on(flag.spec()));
    ++index;
  }
  return text +
         "\nEach option can also be set in the environment, as MILLRACE_NAME, or in the --config file, as name = "
         "value.\n"
         "The command line wins over the environment, and that over the file.\n";
}

}  // namespace millrace::detail
