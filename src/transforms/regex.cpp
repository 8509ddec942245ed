#include "millrace/transforms/regex.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "millrace/transforms/par_do.h"

namespace millrace {
namespace {

using Pair = KV<std::string, std::string>;

/// A compiled pattern and its latest match. Each worker has its own, since RE2 locks a shared one.
class Matcher {
 public:
  Matcher(const std::string& pattern, int last_group)
      : regex_(std::make_unique<RE2>(pattern, RE2::Quiet)), groups_(static_cast<std::size_t>(last_group) + 1) {}

  const RE2& regex() const { return *regex_; }

  bool match(const std::string& text, RE2::Anchor anchor, std::size_t from = 0) {
    return regex_->Match(text, from, text.size(), anchor, groups_.data(), static_cast<int>(groups_.size()));
  }

  /// Returns an empty view for a group that took no part in the match.
  std::string_view group(int index) const {
    const re2::StringPiece& piece = groups_[static_cast<std::size_t>(index)];
    return {piece.data(), piece.size()};
  }

  /// Calls `visit(begin, end)` for each match.
  template <class Visit>
  void for_each_match(const std::string& text, const Visit& visit) {
    for (std::size_t from = 0; from <= text.size() && match(text, RE2::UNANCHORED, from);) {
      const auto begin = static_cast<std::size_t>(groups_[0].data() - text.data());
      from = begin + groups_[0].size();
      visit(begin, from);
      if (from != begin) continue;
      // After an empty match, move on by a whole character.
      ++from;
      while (from < text.size() && (static_cast<unsigned char>(text[from]) & 0xC0U) == 0x80U) ++from;
    }
  }

 private:
  std::unique_ptr<RE2> regex_;
  std::vector<re2::StringPiece> groups_;
};

struct Usage {
  std::string pattern{};
  std::vector<int> groups{0};
  std::string replacement{};
};

void check(const graph::Builder& builder, const Usage& usage) {
  const RE2 regex(usage.pattern, RE2::Quiet);
  if (!regex.ok()) builder.refuse(fmt::format("{:?} is not a regular expression: {}", usage.pattern, regex.error()));
  for (const int group : usage.groups) {
    if (group >= 0 && group <= regex.NumberOfCapturingGroups()) continue;
    builder.refuse(fmt::format("{:?} has no group {}", usage.pattern, group));
  }
  if (std::string error; !regex.CheckRewriteString(usage.replacement, &error)) {
    builder.refuse(fmt::format("{:?} is not a replacement for {:?}: {}", usage.replacement, usage.pattern, error));
  }
}

/// `body` takes a `Matcher&`, an element and an `Output<Out>&`.
template <class Out, class Body>
Regex::Transform<Out> transform(SourceLine line, Usage usage, Body body) {
  return {line, [usage = std::move(usage), body = std::move(body)](const PCollection<std::string>& input) {
            check(builder_of(input), usage);
            return ParDo([usage, body] {
                     return [matcher = Matcher(usage.pattern, std::ranges::max(usage.groups)), body](
                                const std::string& text, Output<Out>& out) mutable { body(matcher, text, out); };
                   })
                .expand(input);
          }};
}

Regex::ToText one_group(SourceLine line, std::string pattern, RE2::Anchor anchor, int group) {
  return transform<std::string>(line, {std::move(pattern), {group}},
                                [=](Matcher& matcher, const auto& text, auto& out) {
                                  if (matcher.match(text, anchor)) out.emit(matcher.group(group));
                                });
}

Regex::ToPairs two_groups(SourceLine line, std::string pattern, RE2::Anchor anchor, int key, int value) {
  return transform<Pair>(line, {std::move(pattern), {key, value}}, [=](Matcher& matcher, const auto& text, auto& out) {
    if (matcher.match(text, anchor)) out.emit(Pair{std::string(matcher.group(key)), std::string(matcher.group(value))});
  });
}

Regex::ToText replace(SourceLine line, std::string pattern, std::string replacement, bool all) {
  Usage usage{.pattern = std::move(pattern), .replacement = replacement};
  return transform<std::string>(
      line, std::move(usage),
      [replacement = std::move(replacement), all](Matcher& matcher, std::string text, auto& out) {
        if (all) {
          RE2::GlobalReplace(&text, matcher.regex(), replacement);
        } else {
          RE2::Replace(&text, matcher.regex(), replacement);
        }
        out.emit(std::move(text));
      });
}

}  // namespace

Regex::ToText Regex::matches(std::string pattern, int group, SourceLine line) {
  return one_group(line, std::move(pattern), RE2::ANCHOR_BOTH, group);
}

Regex::ToPairs Regex::matches_kv(std::string pattern, int key_group, int value_group, SourceLine line) {
  return two_groups(line, std::move(pattern), RE2::ANCHOR_BOTH, key_group, value_group);
}

Regex::ToText Regex::find(std::string pattern, int group, SourceLine line) {
  return one_group(line, std::move(pattern), RE2::UNANCHORED, group);
}

Regex::ToPairs Regex::find_kv(std::string pattern, int key_group, int value_group, SourceLine line) {
  return two_groups(line, std::move(pattern), RE2::UNANCHORED, key_group, value_group);
}

Regex::ToText Regex::find_all(std::string pattern, int group, SourceLine line) {
  return transform<std::string>(
      line, {std::move(pattern), {group}}, [=](Matcher& matcher, const auto& text, auto& out) {
        matcher.for_each_match(text, [&](std::size_t, std::size_t) { out.emit(matcher.group(group)); });
      });
}

Regex::ToText Regex::replace_first(std::string pattern, std::string replacement, SourceLine line) {
  return replace(line, std::move(pattern), std::move(replacement), false);
}

Regex::ToText Regex::replace_all(std::string pattern, std::string replacement, SourceLine line) {
  return replace(line, std::move(pattern), std::move(replacement), true);
}

Regex::ToText Regex::split(std::string pattern, bool keep_empty, SourceLine line) {
  return transform<std::string>(line, {std::move(pattern)}, [=](Matcher& matcher, const std::string& text, auto& out) {
    std::size_t start = 0;
    const auto emit_until = [&](std::size_t end, std::size_t next) {
      if (keep_empty || end > start) out.emit(std::string_view(text).substr(start, end - start));
      start = next;
    };
    matcher.for_each_match(text, emit_until);
    emit_until(text.size(), text.size());
  });
}

}  // namespace millrace
