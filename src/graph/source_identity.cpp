#include "millrace/graph/source_identity.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace millrace {

SourceIdentity SourceIdentity::files(std::string pattern) {
  return {.kind = "files", .settings = {{"pattern", std::move(pattern)}}};
}

// The cursor knows each file by its identity, so it is good for any pattern.
SourceIdentity SourceIdentity::watched_files() { return {.kind = "files", .settings = {{"watched", "true"}}}; }

SourceIdentity SourceIdentity::numbers(std::int64_t begin, std::int64_t end) {
  return {.kind = "numbers", .settings = {{"begin", std::to_string(begin)}, {"end", std::to_string(end)}}};
}

SourceIdentity SourceIdentity::numbers_from(std::int64_t begin) {
  return {.kind = "numbers", .settings = {{"begin", std::to_string(begin)}}};
}

SourceIdentity SourceIdentity::values(std::size_t count) {
  return {.kind = "values", .settings = {{"count", std::to_string(count)}}};
}

SourceIdentity SourceIdentity::kafka(std::set<std::string> topics) {
  return {.kind = "kafka", .inputs = std::move(topics)};
}

SourceIdentity SourceIdentity::kinesis(std::string stream, bool has_limit) {
  SourceIdentity identity{.kind = "kinesis", .inputs = {std::move(stream)}};
  if (has_limit) identity.settings["limited"] = "true";
  return identity;
}

// A source from a version 1 checkpoint has both a kind and a description, since there a user's description could not
// be told from the library's.
bool SourceIdentity::continues(const SourceIdentity& saved) const {
  if (kind.empty() && !description.empty()) return description == saved.description;
  if (kind.empty()) return saved.kind.empty() && saved.description.empty();
  return kind == saved.kind && inputs == saved.inputs && settings == saved.settings;
}

bool SourceIdentity::is_disjoint_from(const SourceIdentity& other) const {
  if (kind.empty() || other.kind.empty()) return false;
  if (kind != other.kind) return true;
  const auto is_shared = [&other](const std::string& input) { return other.inputs.contains(input); };
  return !inputs.empty() && !other.inputs.empty() && std::ranges::none_of(inputs, is_shared);
}

std::string SourceIdentity::describe() const {
  if (kind.empty()) return description.empty() ? "its own" : description;
  std::vector<std::string> details;
  details.reserve(inputs.size() + settings.size());
  for (const std::string& input : inputs) details.push_back(fmt::format("{:?}", input));
  for (const auto& [name, value] : settings) details.push_back(fmt::format("{} {:?}", name, value));
  return fmt::format("{} ({})", kind, fmt::join(details, ", "));
}

}  // namespace millrace
