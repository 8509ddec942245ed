#include "status/recent_warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::status {
namespace {

/// The library's sources whose warnings never quote an element, or a message of the user's code that might. A warning
/// from anywhere else is taken to hold data, so one that is added elsewhere is hidden until it is listed here.
constexpr auto kSourcesThatQuoteNoData = std::to_array<std::string_view>(
    {"checkpoint/", "connectors/aws/", "connectors/cloud/", "connectors/kafka/", "connectors/kinesis/",
     "connectors/messages/registry_client", "connectors/postgres/changes", "connectors/postgres/feed",
     "connectors/postgres/read", "connectors/postgres/session", "control/", "dstream/", "engine/", "io/publish_",
     "io/watch", "state/", "status/"});

bool may_quote_data(const std::source_location& line) {
  std::string_view library = std::source_location::current().file_name();
  library = library.substr(0, library.rfind("status/"));
  const std::string_view file = line.file_name();
  if (!file.starts_with(library)) return true;
  return std::ranges::none_of(kSourcesThatQuoteNoData,
                              [&](std::string_view source) { return file.substr(library.size()).starts_with(source); });
}

/// Cuts UTF-8 text that is too long, between two characters.
std::string cut_warning(std::string text) {
  std::size_t end = 1000;
  if (text.size() <= end) return text;
  while ((static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;
  return text.substr(0, end) + "...";
}

}  // namespace

RecentWarnings::RecentWarnings(const JobDescription& job)
    : job_(job), listener_([this](LogLevel level, std::string_view message, const std::source_location& line) {
        hear(level, message, line);
      }) {}

Warnings RecentWarnings::get() const {
  const detail::Lock lock(mutex_);
  return warnings_;
}

void RecentWarnings::hear(LogLevel level, std::string_view message, const std::source_location& line) {
  constexpr std::size_t kMostKept = 50;
  Warning warning{.at = wall_time(), .level = level, .text = text_of(message, line)};
  const detail::Lock lock(mutex_);
  ++warnings_.total;
  // A warning that repeats takes one place, so that it does not push the others out.
  const auto same = std::ranges::find(warnings_.latest, warning.text, &Warning::text);
  if (same != warnings_.latest.end()) {
    warning.times += same->times;
    warnings_.latest.erase(same);
  }
  warnings_.latest.push_front(std::move(warning));
  if (warnings_.latest.size() > kMostKept) warnings_.latest.pop_back();
}

std::string RecentWarnings::text_of(std::string_view message, const std::source_location& line) const {
  // Secrets are blanked first, since the cut might leave a part of one.
  if (job_.options().monitor.status_shows_data || !may_quote_data(line)) return cut_warning(job_.shown(message));
  std::string author = to_string(line);
  for (const graph::Step& step : job_.graph().steps) {
    if (message.starts_with("step \"") && message.starts_with(step.error("").what()))
      author = fmt::format("step \"{}\"", step.name);
  }
  return job_.shown(
      fmt::format("{} logged text that may quote elements; see the log, or add --status_shows_data", author));
}

}  // namespace millrace::status
