// Version 1 wrote signatures as English. All that is here describes released files, so none of it may follow a change
// to today's structs or messages.
#include "checkpoint/version_1.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "millrace/coders/encode.h"

namespace millrace::checkpoint {
namespace version_1 {
namespace {

struct Schema {
  std::string name;
  std::vector<Schema> components;
};

struct Part {
  std::uint32_t key_group;
  std::uint64_t file;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t checksum;
};

struct Hold {
  std::uint32_t key_group;
  Timestamp time;
  std::int64_t count;
};

struct Step {
  std::string name;
  Role role;
  std::string signature;
  std::map<std::string, Schema> schemas;
  std::optional<Timestamp> watermark;
  std::vector<Part> parts;
  std::vector<Hold> holds;
};

struct Body {
  std::uint64_t id;
  std::uint64_t job_id;
  std::uint64_t generation;
  Status status;
  std::vector<Step> steps;
};

/// Takes a signature apart from left to right. Throws `std::invalid_argument` at what it does not expect.
class Prose {
 public:
  explicit Prose(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }

  bool skip(std::string_view words) {
    if (!rest_.starts_with(words)) return false;
    rest_.remove_prefix(words.size());
    return true;
  }

  void expect(std::string_view words) { require(skip(words)); }
  void expect_end() const { require(rest_.empty()); }

  std::string take(std::size_t size) {
    require(size <= rest_.size());
    return std::string(std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  std::string until(std::string_view words) { return take(rest_.find(words)); }

  std::int64_t number() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(error == std::errc());
    take(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  Duration milliseconds() {
    const Duration duration(number());
    expect(" ms");
    return duration;
  }

  /// Text in quotes, with the escapes of the fmt library.
  std::string quoted() {
    std::string text;
    for (expect("\""); !skip("\"");) text += skip("\\") ? unescape() : take(1);
    return text;
  }

  static void require(bool holds) {
    if (!holds) throw std::invalid_argument("not a version 1 signature");
  }

 private:
  std::string unescape() {
    if (skip("n")) return "\n";
    if (skip("r")) return "\r";
    if (skip("t")) return "\t";
    if (skip("x")) return {static_cast<char>(hexadecimal(2))};
    if (skip("u")) return as_utf8(hexadecimal(4));
    if (skip("U")) return as_utf8(hexadecimal(8));
    return take(1);
  }

  std::uint32_t hexadecimal(std::size_t digits) {
    return static_cast<std::uint32_t>(std::stoul(take(digits), nullptr, 16));
  }

  static std::string as_utf8(std::uint32_t code) {
    if (code < 0x80U) return {static_cast<char>(code)};
    std::string bytes;
    std::uint32_t most_in_first = 0x3FU;
    for (; code > most_in_first; code >>= 6U, most_in_first >>= 1U)
      bytes.insert(bytes.begin(), static_cast<char>(0x80U | (code & 0x3FU)));
    return static_cast<char>((~most_in_first << 1U) | code) + bytes;
  }

  std::string_view rest_;
};

SourceIdentity parse_library_source(Prose in, bool is_watched) {
  SourceIdentity source;
  if (in.skip("the files ")) {
    const std::string pattern = in.quoted();
    source = is_watched ? SourceIdentity::watched_files() : SourceIdentity::files(pattern);
  } else if (in.skip("the numbers from ")) {
    const std::int64_t begin = in.number();
    if (in.skip(" on")) {
      source = SourceIdentity::numbers_from(begin);
    } else {
      in.expect(" to ");
      source = SourceIdentity::numbers(begin, in.number());
    }
  } else if (in.skip("the Kafka topics {")) {
    std::set<std::string> topics{in.quoted()};
    while (in.skip(", ")) topics.insert(in.quoted());
    in.expect("}");
    source = SourceIdentity::kafka(std::move(topics));
  } else if (in.skip("the Kinesis stream ")) {
    std::string stream = in.take(std::min(in.rest().find(", up to a limit"), in.rest().size()));
    source = SourceIdentity::kinesis(std::move(stream), in.skip(", up to a limit"));
  } else {
    source = SourceIdentity::values(static_cast<std::size_t>(in.number()));
    in.expect(" values");
  }
  in.expect_end();
  return source;
}

SourceIdentity parse_source(std::string_view description, bool is_watched) {
  if (description == "its own") return {};
  try {
    SourceIdentity source = parse_library_source(Prose(description), is_watched);
    source.description = description;  // A user's own source may have described itself in the same words.
    return source;
  } catch (const std::invalid_argument&) {
    return {.description = std::string(description)};
  }
}

/// A fingerprint, such as `kv<string,i64>`.
detail::StoredCoder parse_key(Prose& in) {
  detail::StoredCoder coder{.name = in.take(std::min(in.rest().find_first_of("<,>"), in.rest().size()))};
  if (!in.skip("<")) return coder;
  coder.components.push_back(parse_key(in));
  while (in.skip(",")) coder.components.push_back(parse_key(in));
  in.expect(">");
  return coder;
}

/// The name of a user's own coder may hold any of the fingerprint's punctuation, so the tree may have the wrong shape.
/// Its fingerprint is right whatever happens, and that is all that is compared of a key without field names.
detail::StoredCoder parse_key(const std::string& fingerprint) {
  try {
    Prose in(fingerprint);
    detail::StoredCoder coder = parse_key(in);
    in.expect_end();
    return coder;
  } catch (const std::invalid_argument&) {
    return {.name = fingerprint};
  }
}

SavedWindows parse_windows(Prose& in) {
  if (in.skip("the global window")) return {};
  if (in.skip("sessions with a gap of ")) return {SavedWindows::Kind::kSessions, in.milliseconds()};
  if (in.skip("the windows \"")) {
    // The name was not escaped, but nothing after it has a quote.
    SavedWindows windows{.kind = SavedWindows::Kind::kCustom, .name = in.take(in.rest().rfind('"'))};
    in.expect("\"");
    return windows;
  }
  Prose::require(in.skip("fixed windows of ") || in.skip("sliding windows of "));
  SavedWindows windows{SavedWindows::Kind::kSliding, in.milliseconds()};
  windows.period = in.skip(" every ") ? in.milliseconds() : windows.size;
  in.expect(", offset by ");
  windows.offset = in.milliseconds();
  return windows;
}

SavedTrigger parse_trigger(Prose& in) {
  // In the order of `SavedTrigger::Kind`.
  constexpr std::array kNames{"Default",   "AfterWatermark", "AfterCount", "AfterProcessingTime", "Repeatedly",
                              "AfterEach", "AfterFirst",     "AfterAll",   "OrFinally",           "Never"};
  const auto kind = std::ranges::find(kNames, in.until("(")) - kNames.begin();
  Prose::require(kind < std::ssize(kNames));
  SavedTrigger trigger{.kind = static_cast<SavedTrigger::Kind>(kind)};
  in.expect("(");
  if (trigger.kind == SavedTrigger::Kind::kAfterCount) trigger.count = in.number();
  if (trigger.kind == SavedTrigger::Kind::kAfterProcessingTime) {
    trigger.delay = in.milliseconds();
    in.expect(", aligned to ");
    trigger.alignment = in.milliseconds();
  }
  while (!in.skip(")")) {
    in.skip(", ");
    trigger.children.push_back(parse_trigger(in));
  }
  return trigger;
}

SavedPanes parse_panes(Prose& in) {
  SavedPanes panes{.already_merged = in.skip(", already merged")};
  if (in.skip(", triggered by ")) panes.trigger = parse_trigger(in);
  if (in.skip(", with ")) {
    panes.lateness = in.milliseconds();
    in.expect(" of lateness");
  }
  panes.accumulating = in.skip(", accumulating");
  if (in.skip(", stamped with the earliest time")) panes.stamp = SavedPanes::Stamp::kEarliest;
  if (in.skip(", stamped with the latest time")) panes.stamp = SavedPanes::Stamp::kLatest;
  return panes;
}

/// Where " in " and the windows follow a key's fingerprint.
std::size_t end_of_key(std::string_view text) {
  std::size_t end = std::string_view::npos;
  for (const std::string_view windows : {" in the global window", " in fixed windows of ", " in sliding windows of ",
                                         " in sessions with a gap of ", " in the windows \""})
    end = std::min(end, text.find(windows));
  return end;
}

void parse_signature(Prose in, bool is_watched, SavedStep& step) {
  Signature& signature = step.signature;
  if (in.skip("a source of ")) {
    signature.source = parse_source(in.rest(), is_watched);
    return;
  }
  if (in.skip("elements in ")) {
    signature.kind = Signature::Kind::kElements;
    signature.windows = parse_windows(in);
    return in.expect_end();
  }
  if (in.skip("groups")) {
    signature.kind = Signature::Kind::kGroups;
  } else if (in.skip("panes")) {
    signature.kind = Signature::Kind::kPanes;
  } else {
    in.expect("state");
    signature.kind = Signature::Kind::kCells;
  }
  if (in.skip(" of ")) signature.combiner = in.until(" by keys of ");
  in.expect(" by keys of ");
  step.key = parse_key(in.take(end_of_key(in.rest())));
  in.expect(" in ");
  signature.windows = parse_windows(in);
  signature.panes = parse_panes(in);
  in.expect_end();
}

/// Watched files and a batch of files had one signature. They differ in the step that follows the impulse.
bool is_watched(const Step& impulse, const Body& body) {
  const std::string watcher = impulse.name.substr(0, impulse.name.rfind('/') + 1) + "Watch";
  return std::ranges::count(body.steps, watcher, &Step::name) != 0;
}

detail::StoredCoder migrate(const Schema& schema) {
  detail::StoredCoder coder{.name = schema.name};
  for (const Schema& component : schema.components) coder.components.push_back(migrate(component));
  return coder;
}

SavedStep migrate(const Step& step, const Body& body) {
  SavedStep saved{.name = step.name, .role = step.role, .watermark = step.watermark};
  try {
    parse_signature(Prose(step.signature), is_watched(step, body), saved);
  } catch (const std::invalid_argument&) {
    saved.signature = {.kind = Signature::Kind::kUnknown, .source = {.description = step.signature}};
  }
  for (const auto& [name, schema] : step.schemas) saved.schemas[name] = migrate(schema);
  for (const Part& part : step.parts)
    saved.parts.push_back({part.key_group, {part.file, part.offset, part.size, part.checksum}});
  for (const Hold& hold : step.holds) saved.holds.push_back({hold.key_group, hold.time, hold.count});
  return saved;
}

}  // namespace
}  // namespace version_1

Manifest migrate_version_1(Decoder& body) {
  const auto old = decode<version_1::Body>(body);
  Manifest manifest{
      .id = old.id, .job_id = old.job_id, .generation = old.generation, .status = old.status, .key_groups = 128};
  for (const version_1::Step& step : old.steps) manifest.steps.push_back(version_1::migrate(step, old));
  return manifest;
}

}  // namespace millrace::checkpoint
