#include "fs/braces.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace millrace::detail {
namespace {

/// The offsets of a group's opening brace, its own commas and its closing brace.
using Group = std::vector<std::size_t>;

/// The leftmost group that has a comma, or an empty one.
Group find_group(const std::string& pattern) {
  Group leftmost;
  std::vector<Group> open;
  const std::size_t last_bracket = pattern.rfind(']');
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\\') {
      ++i;
    } else if (c == '[' && last_bracket != std::string::npos && i + 2 <= last_bracket) {
      i = pattern.find(']', i + 2);
    } else if (c == '{') {
      open.push_back({i});
    } else if (c == ',' && !open.empty()) {
      open.back().push_back(i);
    } else if (c == '}' && !open.empty()) {
      Group group = std::move(open.back());
      open.pop_back();
      group.push_back(i);
      if (group.size() > 2 && (leftmost.empty() || group.front() < leftmost.front())) leftmost = std::move(group);
    }
  }
  return leftmost;
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  constexpr std::size_t kMostPatterns = 100'000;
  constexpr std::size_t kMostBytes = std::size_t{32} << 20U;
  std::vector<std::string> expanded;
  std::vector<std::string> pending{pattern};
  std::size_t bytes = 0;
  while (!pending.empty()) {
    std::string next = std::move(pending.back());
    pending.pop_back();
    const Group group = find_group(next);
    for (std::size_t i = 1; i < group.size(); ++i) {
      pending.push_back(next.substr(0, group.front()) + next.substr(group[i - 1] + 1, group[i] - group[i - 1] - 1) +
                        next.substr(group.back() + 1));
      bytes += pending.back().size();
      if (expanded.size() + pending.size() > kMostPatterns || bytes > kMostBytes)
        throw std::runtime_error(fmt::format("the braces of \"{:.200}\" stand for too many patterns", pattern));
    }
    if (group.empty()) expanded.push_back(std::move(next));
  }
  std::ranges::reverse(expanded);
  return expanded;
}

}  // namespace millrace::detail
