#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/sdk/pcollection.h"

namespace millrace {

/// Transforms of strings by regular expressions in RE2's syntax, which match in linear time. Group 0 is the whole
/// match.
class Regex {
 public:
  /// The transform that each of the functions of `Regex` returns.
  template <class Out>
  class Transform : public LibraryTransform {
   public:
    using Expand = std::function<PCollection<Out>(const PCollection<std::string>&)>;
    Transform(SourceLine line, Expand expand) : LibraryTransform("Regex", line), expand_(std::move(expand)) {}
    PCollection<Out> expand(const PCollection<std::string>& input) const { return expand_(input); }

   private:
    Expand expand_;
  };

  using ToText = Transform<std::string>;
  using ToPairs = Transform<KV<std::string, std::string>>;
  using ToGroups = Transform<std::vector<std::string>>;

  /// Emits the group of each element that matches as a whole.
  static ToText matches(std::string pattern, int group = 0, SourceLine line = SourceLine::current());

  /// Emits two groups of each element that matches as a whole, as a pair.
  static ToPairs matches_kv(std::string pattern, int key_group, int value_group,
                            SourceLine line = SourceLine::current());

  /// Emits the group of each element's first match.
  static ToText find(std::string pattern, int group = 0, SourceLine line = SourceLine::current());

  /// Emits two groups of each element's first match, as a pair.
  static ToPairs find_kv(std::string pattern, int key_group, int value_group, SourceLine line = SourceLine::current());

  /// These emit all the groups by their numbers, as for the fields of a log's line. One that took no part is empty.
  static ToGroups matches_groups(std::string pattern, SourceLine line = SourceLine::current());
  static ToGroups find_groups(std::string pattern, SourceLine line = SourceLine::current());

  /// Emits the group of every match.
  static ToText find_all(std::string pattern, int group = 0, SourceLine line = SourceLine::current());

  /// In `replacement`, `\1` stands for group 1.
  static ToText replace_first(std::string pattern, std::string replacement, SourceLine line = SourceLine::current());
  static ToText replace_all(std::string pattern, std::string replacement, SourceLine line = SourceLine::current());

  /// Emits the pieces between matches.
  static ToText split(std::string pattern, bool keep_empty = false, SourceLine line = SourceLine::current());
};

}  // namespace millrace
