#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "millrace/base/time.h"

// The rules of a pattern, which need to know nothing of its events but whether each meets a condition.
namespace millrace::detail {

/// Conditions are known by their numbers, in the order in which they were given.
class ConditionTester {
 public:
  virtual ~ConditionTester() = default;
  virtual bool meets(std::size_t condition) = 0;
};

/// How far a partial match has come. Checkpoints store it.
struct PatternPlace {
  std::uint32_t step = 0;
  std::uint32_t count = 1;  ///< How many events that step has taken.
  bool is_closed = false;   ///< The step takes no more, since its run of consecutive events is broken.
};

struct PatternRules {
  static constexpr std::uint32_t kNoLimit = std::numeric_limits<std::uint32_t>::max();

  struct Step {
    std::size_t condition = 0;
    bool is_next = false;  ///< Its first event must directly follow the last step's last.
    std::uint32_t least = 1;
    std::uint32_t most = 1;
    bool is_consecutive = false;
    std::vector<std::size_t> forbidden_after{};  ///< No event may meet these until the next step, or the time limit.
  };

  enum class Move : std::uint8_t { kSkip, kTake, kFail };

  /// Decides what a partial match does with its key's next event, and moves `place` on to suit.
  Move move(PatternPlace& place, ConditionTester& event) const;

  /// Whether no later event can change the match.
  bool is_complete(const PatternPlace& place) const;

  /// Whether it is a match if its time is up.
  bool is_enough(const PatternPlace& place) const {
    return place.step + 1 == steps.size() && place.count >= steps.back().least;
  }

  /// Whether an event that meets no condition can be left out before the events are put in order.
  bool ignores_other_events() const;

  /// It stands for the steps in a checkpoint, so that partial matches are never continued by another pattern.
  std::string describe() const;

  /// Returns what is wrong with the pattern, or nothing.
  std::string find_fault() const;

  /// Returns the step whose repetition is to be changed, and notes the fault if an absence has followed it.
  Step& last_step();

  std::vector<Step> steps{};
  Duration within{};
  bool repeats_absence = false;
};

}  // namespace millrace::detail
