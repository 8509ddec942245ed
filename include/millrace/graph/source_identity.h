#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace millrace {

/// What a source reads. A checkpoint stores it, and is not resumed once it has changed, since the saved positions would
/// then mean something else. So hold here only what positions depend on, and never reword it.
struct SourceIdentity {
  std::string kind{};  ///< Such as "kafka". Empty for a source that gives only a description, or nothing.

  /// The separate inputs that it reads, such as topics. Two sources of one kind that have none in common are known to
  /// read different records.
  std::set<std::string> inputs{};

  std::map<std::string, std::string> settings{};

  /// Stands for all of the above, in a source that has no kind.
  std::string description{};

  // The library's kinds.
  static SourceIdentity files(std::string pattern);
  static SourceIdentity watched_files();
  static SourceIdentity numbers(std::int64_t begin, std::int64_t end);
  static SourceIdentity numbers_from(std::int64_t begin);
  static SourceIdentity values(std::size_t count);
  static SourceIdentity kafka(std::set<std::string> topics);
  static SourceIdentity kinesis(std::string stream, bool has_limit);

  /// Whether this source may go on from the positions that `saved` left.
  bool continues(const SourceIdentity& saved) const;

  /// Whether the two are sure to have no record in common.
  bool is_disjoint_from(const SourceIdentity& other) const;

  /// For messages only.
  std::string describe() const;
};

}  // namespace millrace
