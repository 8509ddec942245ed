#include "io/shard_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>

#include "base/substrings.h"
#include "millrace/base/hash.h"

namespace millrace::detail {
namespace {

std::string shard_part(std::size_t shard, std::size_t count) { return fmt::format("-{:05}-of-{:05}", shard, count); }

/// Removes `form` from the start of `text`, if it is there. In a form, # is any digit and % any in hexadecimal.
bool consume(std::string_view& text, std::string_view form) {
  const auto fits = [](char wanted, char c) {
    const bool is_digit = c >= '0' && c <= '9';
    if (wanted == '%') return is_digit || (c >= 'a' && c <= 'f');
    return wanted == '#' ? is_digit : c == wanted;
  };
  if (!std::ranges::equal(form, text.substr(0, form.size()), fits)) return false;
  text.remove_prefix(form.size());
  return true;
}

bool consume_number(std::string_view& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  text.remove_prefix(digits);
  return digits != 0;
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return number;
}

/// Takes a hyphen and what `format_time` wrote.
std::optional<Timestamp> consume_time(std::string_view& text) {
  using namespace std::chrono;
  const auto number_at = [whole = text](std::size_t offset) { return leading_number(whole.substr(offset)); };
  if (consume(text, "-####-##-##T##:##:##.###Z")) {
    const year_month_day date(year(static_cast<int>(number_at(1))), month(static_cast<unsigned>(number_at(6))),
                              day(static_cast<unsigned>(number_at(9))));
    return sys_days(date) + hours(number_at(12)) + minutes(number_at(15)) + seconds(number_at(18)) +
           Duration(number_at(21));
  }
  if ((consume(text, "--") || consume(text, "-")) && consume_number(text) && consume(text, "ms"))
    return Timestamp(Duration(number_at(1)));
  return std::nullopt;
}

/// Reads what `ShardTemplate::stem` puts after the prefix.
std::optional<NamedWindow> parse_stem(std::string_view text) {
  const std::string_view whole = text;
  NamedWindow window{.text = "", .span = {}, .is_of_a_stream = consume(text, "-global")};
  if (!window.is_of_a_stream) {
    const std::optional<Timestamp> start = consume_time(text);
    const std::optional<Timestamp> end = consume_time(text);
    if (!start || !end) return std::nullopt;
    window.span = {*start, *end};
  }
  consume(text, "-%%%%%%%%%%%%%%%%");
  window.text = whole.substr(0, whole.size() - text.size());
  if (consume(text, "-run-")) {
    if (!consume_number(text)) return std::nullopt;
    window.is_of_a_stream = true;
  }
  if (consume(text, "-pane-") && !consume_number(text)) return std::nullopt;
  return text.empty() ? std::optional(window) : std::nullopt;
}

/// Removes `label` and a number from the end of `text`, if they are there, and returns the number.
std::optional<std::int64_t> consume_last(std::string_view& text, std::string_view label) {
  const std::size_t digits = without_trailing(text, "0123456789").size();
  if (digits == text.size() || !text.substr(0, digits).ends_with(label)) return std::nullopt;
  const std::int64_t number = leading_number(text.substr(digits));
  text = text.substr(0, digits - label.size());
  return number;
}

/// What lies between the prefix and the shard in a path of the sink's form.
std::optional<std::string_view> between_prefix_and_shard(const FileSink& sink, std::string_view path) {
  if (path.size() < sink.prefix.size() + sink.suffix.size() || !path.starts_with(sink.prefix) ||
      !path.ends_with(sink.suffix))
    return std::nullopt;
  std::string_view middle = path.substr(sink.prefix.size(), path.size() - sink.prefix.size() - sink.suffix.size());
  std::string_view rest = middle;
  if (const auto part = consume_last(rest, "-part-"); part && middle.ends_with(fmt::format("-part-{:05}", *part)))
    middle = rest;
  rest = middle;
  const std::optional<std::int64_t> count = consume_last(rest, "-of-");
  const std::optional<std::int64_t> shard = consume_last(rest, "-");
  if (!count || !shard || *shard >= *count ||
      middle.substr(rest.size()) != shard_part(static_cast<std::size_t>(*shard), static_cast<std::size_t>(*count)))
    return std::nullopt;
  return rest;
}

}  // namespace

ShardTemplate ShardTemplate::below(const std::string& folder) const {
  ShardTemplate names = *this;
  names.sink.prefix.insert(folder_of(sink.prefix).size(), folder);
  return names;
}

ShardTemplate ShardTemplate::beside(const std::string& path) const {
  ShardTemplate names = *this;
  names.sink.prefix.replace(0, folder_of(sink.prefix).size(), folder_of(path));
  return names;
}

std::string ShardTemplate::path(const std::string& stem, std::size_t shard, std::size_t count, std::size_t part) const {
  const bool has_part = part != 0 || (sink.shards && sink.max_file_size);
  return stem + shard_part(shard, count) + (has_part ? fmt::format("-part-{:05}", part) : "") + sink.suffix;
}

std::string ShardTemplate::stem(const Window& window, const Pane& pane, std::uint64_t run) const {
  std::string name =
      window.is_global() ? "-global" : fmt::format("-{}-{}", format_time(window.start), format_time(window.end));
  if (window.extra) name += fmt::format("-{:016x}", hash_bytes(window.extra_bytes()));
  // A window that a drain closed may get more lines in the next run, and one that a rollback reopened gets them again.
  if (run != 1) name += fmt::format("-run-{}", run);
  if (!pane.is_first || !pane.is_last) name += fmt::format("-pane-{}", pane.index);
  return sink.prefix + name;
}

bool ShardTemplate::matches(std::string_view path) const {
  return is_windowed ? window_of(path).has_value() : between_prefix_and_shard(sink, path) == "";
}

std::optional<NamedWindow> ShardTemplate::window_of(std::string_view path) const {
  const std::optional<std::string_view> text = between_prefix_and_shard(sink, path);
  return is_windowed && text ? parse_stem(*text) : std::nullopt;
}

// The path may be from a checkpoint, and have another prefix or suffix than the sink has now. So it is read from its
// shard backwards.
std::string in_next_run(const std::string& path) {
  std::size_t shard = path.size();
  for (std::string_view rest; shard > 0 && !consume(rest, "-#####-of-#####");)
    rest = std::string_view(path).substr(--shard);
  std::string_view start = std::string_view(path).substr(0, shard);
  consume_last(start, "-pane-");
  const std::string end = path.substr(start.size());
  const std::int64_t run = consume_last(start, "-run-").value_or(1);
  return fmt::format("{}-run-{}{}", start, run + 1, end);
}

}  // namespace millrace::detail
