#include "beam/harness/restriction_cutter.h"

#include <utility>

#include "beam/harness/wire_format.h"

namespace millrace::harness {

RunnersRestriction RunnersRestriction::take(Decoder& in) {
  Decoder block = in;
  const std::string_view element = in.get_sized();
  const std::string_view rest = in.get_sized();
  return {element, rest.empty() ? take_block(block).values : rest};
}

RestrictionCutter::RestrictionCutter(const portable::Program& program, const portable::Stage& stage)
    : type_(*program.graph().collections[stage.spec.input].type),
      factory_(*program.graph().steps[stage.head].as<graph::ParDo>().factory) {}

stage::Values RestrictionCutter::decode_pair(std::string_view pair) const {
  stage::Values values(type_);
  Decoder in(pair);
  values.append_decoded(in);
  return values;
}

std::optional<double> RestrictionCutter::size_of(std::string_view pair) const {
  stage::Values values = decode_pair(pair);
  const double size = factory_.work_in(values);
  return size > 0 ? std::optional(size) : std::nullopt;
}

std::optional<RestrictionCutter::Halves> RestrictionCutter::cut(std::string_view pair, double fraction) const {
  stage::Values values = decode_pair(pair);
  if (!factory_.cut_restriction(values, fraction)) return std::nullopt;
  const auto encode_row = [&](std::size_t row) {
    Encoder out;
    type_.encode(values.at(row), out);
    return std::string(out.bytes());
  };
  return Halves{encode_row(0), encode_row(1)};
}

// A DoFn cuts only by fractions, and rounds them in its own way. So the fraction is found by bisection, which starts
// from the one that the sizes suggest. Only equal bytes prove that the cut is in the right place.
std::optional<std::string> RestrictionCutter::part_before(std::string_view whole, std::string_view tail) const {
  constexpr int kMostTries = 64;
  const double tail_size = size_for_runner(tail);
  double low = 0;
  double high = 1;
  double fraction = 1 - (tail_size / size_for_runner(whole));
  for (int tries = 0; tries < kMostTries && low < fraction && fraction < high; ++tries) {
    std::optional<Halves> halves = cut(whole, fraction);
    if (halves && halves->second == tail) return std::move(halves->first);
    // A cut that is refused is too near to one of the ends.
    const bool is_too_early = halves ? size_for_runner(halves->second) > tail_size : fraction < 0.5;
    if (is_too_early) {
      low = fraction;
    } else {
      high = fraction;
    }
    fraction = (low + high) / 2;
  }
  return std::nullopt;
}

}  // namespace millrace::harness
