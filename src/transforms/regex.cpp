#include "millrace/transforms/regex.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "millrace/transforms/par_do.h"
#include "transforms/regex_backtracker.h"

namespace millrace {
namespace {

using Pair = KV<std::string, std::string>;

/// The ASCII characters that a pattern of one character matches, or nothing if it is no pattern.
std::optional<detail::ByteSet> ascii_matched_by(std::string_view pattern) {
  const RE2 regex(re2::StringPiece(pattern.data(), pattern.size()), RE2::Quiet);
  if (!regex.ok()) return std::nullopt;
  detail::ByteSet set{};
  for (std::size_t byte = 0; byte < 0x80; ++byte)
    set[byte] = RE2::FullMatch(std::string(1, static_cast<char>(byte)), regex);
  return set;
}

/// A compiled pattern and its latest match. Each worker has its own, since RE2 locks a shared one.
class Matcher {
 public:
  /// It finds the groups up to `last_group`, or all of them if that is absent.
  Matcher(const std::string& pattern, std::optional<int> last_group)
      : regex_(std::make_unique<RE2>(pattern, RE2::Quiet)),
        groups_(static_cast<std::size_t>(last_group.value_or(regex_->NumberOfCapturingGroups())) + 1),
        pieces_(groups_.size()) {
    if (auto program = detail::compile_simple_regex(pattern, ascii_matched_by))
      backtracker_.emplace(*std::move(program));
  }

  /// The first call for each text must be from 0.
  bool match(const std::string& text, RE2::Anchor anchor, std::size_t from = 0) {
    if (backtracker_) {
      if (from == 0) backtracker_->start(text);
      const std::optional<bool> found =
          anchor == RE2::ANCHOR_BOTH ? backtracker_->match_whole(groups_) : backtracker_->find(from, groups_);
      if (found) return *found;
    }
    if (!regex_->Match(text, from, text.size(), anchor, pieces_.data(), static_cast<int>(pieces_.size()))) return false;
    for (std::size_t index = 0; index < groups_.size(); ++index)
      groups_[index] = {pieces_[index].data(), pieces_[index].size()};
    return true;
  }

  /// A group that took no part in the match is empty.
  std::string_view group(int index) const { return groups_[static_cast<std::size_t>(index)]; }
  std::span<const std::string_view> groups() const { return groups_; }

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

  /// Sets `out` to the text with its first match replaced, or all of them.
  void replace(const std::string& text, const std::string& replacement, bool all, std::string& out) {
    out.clear();
    if (replace_by_backtracking(text, replacement, all, out)) return;
    out = text;
    if (all) {
      RE2::GlobalReplace(&out, *regex_, replacement);
    } else {
      RE2::Replace(&out, *regex_, replacement);
    }
  }

 private:
  /// Returns false if the text is left to RE2. So is one with an empty match, for which RE2 has rules of its own.
  bool replace_by_backtracking(const std::string& text, const std::string& replacement, bool all, std::string& out) {
    if (!backtracker_) return false;
    backtracker_->start(text);
    std::size_t done = 0;
    while (all || done == 0) {
      const std::optional<bool> found = backtracker_->find(done, groups_);
      if (!found || (*found && groups_[0].empty())) return false;
      if (!*found) break;
      const auto begin = static_cast<std::size_t>(groups_[0].data() - text.data());
      out.append(text, done, begin - done);
      for (std::size_t index = 0; index < groups_.size(); ++index)
        pieces_[index] = {groups_[index].data(), groups_[index].size()};
      regex_->Rewrite(&out, replacement, pieces_.data(), static_cast<int>(pieces_.size()));
      done = begin + groups_[0].size();
    }
    out.append(text, done);
    return true;
  }

  std::unique_ptr<RE2> regex_;
  std::optional<detail::RegexBacktracker> backtracker_;
  std::vector<std::string_view> groups_;
  std::vector<re2::StringPiece> pieces_;  // Older releases of RE2 have views of their own type.
};

struct Usage {
  std::string pattern{};
  std::vector<int> groups{0};  ///< It is empty if all are used.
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
            const auto last_group = usage.groups.empty() ? std::nullopt : std::optional(std::ranges::max(usage.groups));
            return ParDo([usage, last_group, body] {
                     return [matcher = Matcher(usage.pattern, last_group), body](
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
    if (!matcher.match(text, anchor)) return;
    out.emit_filled([&](Pair& pair) {
      pair.key = matcher.group(key);
      pair.value = matcher.group(value);
    });
  });
}

Regex::ToGroups all_groups(SourceLine line, std::string pattern, RE2::Anchor anchor) {
  using Groups = std::vector<std::string>;
  return transform<Groups>(line, {std::move(pattern), {}}, [=](Matcher& matcher, const auto& text, auto& out) {
    if (!matcher.match(text, anchor)) return;
    out.emit_filled([&](Groups& groups) {
      groups.resize(matcher.groups().size());
      std::ranges::copy(matcher.groups(), groups.begin());
    });
  });
}

Regex::ToText replace(SourceLine line, std::string pattern, std::string replacement, bool all) {
  Usage usage{.pattern = std::move(pattern), .groups = {}, .replacement = replacement};
  return transform<std::string>(
      line, std::move(usage),
      [replacement = std::move(replacement), all](Matcher& matcher, const auto& text, auto& out) {
        out.emit_filled([&](std::string& replaced) { matcher.replace(text, replacement, all, replaced); });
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

Regex::ToGroups Regex::matches_groups(std::string pattern, SourceLine line) {
  return all_groups(line, std::move(pattern), RE2::ANCHOR_BOTH);
}

Regex::ToGroups Regex::find_groups(std::string pattern, SourceLine line) {
  return all_groups(line, std::move(pattern), RE2::UNANCHORED);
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
