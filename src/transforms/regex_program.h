#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The simple regular expressions, which are most of those that take a line apart. They have characters and classes
// with any repetition, groups that occur at most once, alternatives, `^`, `$` and `\b`. Their programs have no loops.
namespace millrace::detail {

using ByteSet = std::array<bool, 256>;

struct RegexInstruction {
  enum class Op : std::uint8_t { kLiteral, kRun, kSave, kSplit, kJump, kBegin, kEnd, kWordBoundary, kMatch };

  Op op;
  std::string literal{};

  // A run is from `least` to `most` bytes of a set.
  ByteSet set{};
  std::size_t least = 1;
  std::size_t most = 1;
  bool is_lazy = false;             ///< A run tries its shortest length first, and a split its target.
  bool gives_back = true;           ///< It is false if what follows cannot start with a byte of the run.
  std::optional<char> only_stop{};  ///< The one ASCII character that is not in the set, if there is just one.

  std::size_t target = 0;  ///< Where a jump goes, and where a split may go instead of on.
  std::size_t slot = 0;    ///< What a save sets. For a split, it is the first slot of the groups that open after it.
};

struct RegexProgram {
  std::vector<RegexInstruction> instructions;
  std::size_t slots = 2;                 ///< Group N starts at slot 2N, and ends at the next.
  std::optional<ByteSet> first_bytes{};  ///< What a match may start with, if that is known.
};

/// Says which ASCII characters a pattern of one character, such as `\d` or `[^"]`, matches.
using ClassReader = std::function<std::optional<ByteSet>(std::string_view pattern)>;

/// Compiles a pattern that RE2 has accepted, for text that is ASCII. Returns nothing if the pattern is not simple.
std::optional<RegexProgram> compile_simple_regex(std::string_view pattern, const ClassReader& read_class);

}  // namespace millrace::detail
