#include "status/job_description.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <set>
#include <utility>

namespace millrace::status {
namespace {

/// A source in the library may be several steps, of which only the last emits what the user calls elements.
std::vector<graph::StepId> find_readers(const graph::Graph& graph) {
  std::set<std::string_view> sources;
  std::vector<graph::StepId> readers;
  for (const graph::Step& step : graph.steps) {
    if (step.is_splittable()) sources.insert(step.transform);
    if (!sources.contains(step.transform) || step.outputs.empty()) continue;
    const auto is_within = [&](graph::StepId other) { return graph.steps[other].transform == step.transform; };
    if (std::ranges::none_of(graph.collections[step.outputs.front()].consumers, is_within)) readers.push_back(step.id);
  }
  return readers;
}

/// Returns the user and password of the URL in an option, or nothing.
std::string_view login_within(std::string_view argument) {
  constexpr std::string_view kAfterScheme = "://";
  const std::size_t scheme = argument.find(kAfterScheme);
  const std::size_t at = argument.rfind('@');
  if (scheme == std::string_view::npos || at == std::string_view::npos || at < scheme) return {};
  return argument.substr(0, at).substr(scheme + kAfterScheme.size());
}

}  // namespace

JobDescription::JobDescription(std::shared_ptr<const graph::Graph> graph, runner::Outline outline,
                               PipelineOptions options)
    : graph_(std::move(graph)),
      outline_(std::move(outline)),
      options_(std::move(options)),
      readers_(find_readers(*graph_)) {
  // A password in a URL is a secret though it was not declared one, also where a warning quotes the URL.
  for (std::string& argument : options_.resolved_arguments) {
    const std::string login(login_within(argument));
    if (login.empty()) continue;
    argument.replace(argument.rfind('@') - login.size(), login.size(), "[secret]");
    if (login.find(':') != std::string::npos) options_.secrets.push_back(login);
  }
  for (const graph::Step& step : graph_->steps) names_.push_back(shown(step.name));
}

std::string JobDescription::shown(std::string_view text) const {
  const std::string redacted = options_.redact(std::string(text));
  std::string result;
  for (std::string_view rest = redacted; !rest.empty();) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()), std::ssize(rest), &point);
    const bool is_plain = size > 0 && utf8proc_category(point) != UTF8PROC_CATEGORY_CC;
    const std::string_view part = rest.substr(0, is_plain ? static_cast<std::size_t>(size) : 1);
    result += is_plain ? std::string(part) : fmt::format("\\x{:02x}", static_cast<unsigned char>(part.front()));
    rest.remove_prefix(part.size());
  }
  return result;
}

}  // namespace millrace::status
