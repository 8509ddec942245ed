#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "transforms/regex_program.h"

namespace millrace::detail {

/// Matches a simple pattern by trying its choices in order, which finds the match that RE2 would. On a line that fits
/// the pattern the first choices are nearly always right, so this is several times quicker than RE2 is at finding
/// groups. It gives up after a few steps for each byte of a text, which keeps the time linear. RE2 must then answer.
class RegexBacktracker {
 public:
  explicit RegexBacktracker(RegexProgram program);

  /// The text must last while it is searched.
  void start(std::string_view text);

  // Each says whether there is a match, and if so sets the groups. It returns nothing if it has given up on the text.
  std::optional<bool> match_whole(std::span<std::string_view> groups);
  std::optional<bool> find(std::size_t from, std::span<std::string_view> groups);

 private:
  /// Returns whether the program from `step` on matches at `at`. It returns false once the steps are spent.
  bool match_from(const RegexInstruction* step, const char* at);
  bool match_split(const RegexInstruction& split, const char* at);
  bool match_after_each_length(const RegexInstruction& run, const char* at);
  const char* end_of_run(const RegexInstruction& run, const char* at, std::size_t most);
  const char* next_start(const char* at) const;
  bool is_word_boundary(const char* at) const;
  bool match_at(const char* at, std::span<std::string_view> groups);
  std::optional<bool> failure();

  RegexProgram program_;
  std::vector<const char*> slots_;
  const char* begin_ = nullptr;
  const char* end_ = nullptr;
  bool must_reach_end_ = false;
  std::int64_t steps_left_ = 0;

  /// It falls whenever the steps run out, and rises slowly, so that a pattern which needs too many is seldom tried.
  std::int64_t credit_ = 0;
};

}  // namespace millrace::detail
