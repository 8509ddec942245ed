#include "beam/expansion/secret_settings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <stdexcept>

#include "connectors/formats/fields.h"

namespace millrace::expansion {
namespace {

bool is_secret(const std::string& name, const std::string& text, const std::vector<std::string>& secrets) {
  constexpr std::string_view kWords = "(password|passwd|pwd|secret|token|credential|(secret|access|account|api).?key)";
  static const RE2 kName(fmt::format("(?i){}$", kWords));
  // These are a parameter of a URL or of a list of properties, and the password before a URL's host.
  static const RE2 kText(fmt::format(R"((?i)(^|[?&;]\s*)[\w.-]*{}=[^&;\s]|://[^/@:\s]*:[^/@\s]+@)", kWords));
  const auto is_within = [&text](const std::string& secret) {
    return !secret.empty() && text.find(secret) != std::string::npos;
  };
  if (text.empty()) return false;
  return RE2::PartialMatch(name, kName) || RE2::PartialMatch(text, kText) || std::ranges::any_of(secrets, is_within);
}

void check_setting(const std::string& name, const detail::ValueType& type, const void* value,
                   const std::vector<std::string>& secrets) {
  using formats::Kind;
  const auto name_of = [&name](std::string_view part) {
    return name.empty() || part.empty() ? name + std::string(part) : fmt::format("{}.{}", name, part);
  };
  if (type.kind == Kind::kStruct) {
    for (const formats::Field& field : type.fields)
      check_setting(name_of(field.name), field.type(), formats::member(value, field), secrets);
  } else if (type.kind == Kind::kOptional) {
    if (const void* const inner = type.value_or_null(value)) check_setting(name, type.element(), inner, secrets);
  } else if (type.kind == Kind::kList || type.kind == Kind::kMap) {
    type.for_each(value, [&](std::string_view key, const void* item) {
      check_setting(name_of(key), type.element(), item, secrets);
    });
  } else if (type.kind == Kind::kText || type.kind == Kind::kBytes || type.kind == Kind::kRawJson) {
    if (!is_secret(name, formats::as<std::string>(value), secrets)) return;
    throw std::runtime_error(fmt::format(
        "the setting {:?} holds a secret, and settings become part of the job's graph, which the runner stores and "
        "shows; leave it out, and let the workers take it from their own environment, as PostgreSQL's driver does from "
        "the file that PGPASSFILE names",
        name));
  }
}

}  // namespace

void refuse_secret_settings(const detail::ValueType& type, const void* settings,
                            const std::vector<std::string>& secrets) {
  check_setting("", type, settings, secrets);
}

}  // namespace millrace::expansion
