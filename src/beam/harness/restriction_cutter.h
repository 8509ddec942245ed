#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "beam/portable/program.h"
#include "millrace/stage/operator.h"

namespace millrace::harness {

/// What the runner gives a splittable stage. Its element is a block of one pair, which is one of our elements with a
/// restriction that has been split already. Its restriction is the pair that is now left of that, or is empty until it
/// has been started.
struct RunnersRestriction {
  static RunnersRestriction take(Decoder& in);

  std::string_view element;
  std::string_view pair;  ///< The work that is left, whichever of the two has it.
};

/// Measures and cuts the encoded pairs of one splittable stage, by its DoFn's static functions.
class RestrictionCutter {
 public:
  RestrictionCutter(const portable::Program& program, const portable::Stage& stage);

  /// It is in the DoFn's own unit, which for files is bytes. There is none if the DoFn does not know it.
  std::optional<double> size_of(std::string_view pair) const;

  /// The same, with 1 for a size that is not known. A runner would take 0 to mean that there is no work.
  double size_for_runner(std::string_view pair) const { return size_of(pair).value_or(1); }

  struct Halves {
    std::string first;
    std::string second;
  };

  /// The first half has about that fraction of the work. Returns nothing if the DoFn cannot cut it there.
  std::optional<Halves> cut(std::string_view pair, double fraction) const;

  /// Returns what comes before `tail` in `whole`, if the DoFn can cut `whole` exactly where `tail` begins.
  std::optional<std::string> part_before(std::string_view whole, std::string_view tail) const;

 private:
  stage::Values decode_pair(std::string_view pair) const;

  const detail::ElementType& type_;
  const stage::OperatorFactory& factory_;
};

}  // namespace millrace::harness
