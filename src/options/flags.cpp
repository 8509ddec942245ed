#include "millrace/options/flags.h"

#include <fmt/format.h>

#include "options/flag_name.h"

namespace millrace {

Flag& Flags::add_spec(Flag::Spec spec) {
  const std::string canonical = detail::canonical_name(spec.name);
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789";
  if (canonical.empty() || spec.name.starts_with('-') || canonical.find_first_not_of(kAllowed) != std::string::npos) {
    throw OptionsError(fmt::format("cannot declare an option named \"{}\": use letters, digits and _", spec.name));
  }
  bool taken = canonical == "help";
  for (const Flag& flag : flags_) taken = taken || detail::canonical_name(flag.spec().name) == canonical;
  if (taken) throw OptionsError(fmt::format("the option --{} is declared twice, or is a built-in one", spec.name));
  return flags_.emplace_back(std::move(spec));
}

}  // namespace millrace
