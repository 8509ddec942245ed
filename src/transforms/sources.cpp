#include "millrace/transforms/sources.h"

#include <fmt/format.h>

#include "millrace/coders/evolution.h"

namespace millrace {
namespace {

struct EmitSequence {
  static constexpr std::int64_t kNumbersPerPiece = 16384;

  OffsetRange initial_restriction(const Bytes&) const { return range; }
  static auto cut_restriction(const Bytes&, const OffsetRange& rest, double fraction) { return rest.cut(fraction); }
  static std::vector<OffsetRange> split_restriction(const Bytes&, const OffsetRange& all) {
    return all.split(kNumbersPerPiece);
  }

  static void process(const Bytes&, OffsetTracker& tracker, Output<std::int64_t>& out) {
    for (std::int64_t number = tracker.restriction().begin; tracker.try_claim(number); ++number) out.emit(number);
  }

  OffsetRange range;
};

}  // namespace

Impulse Impulse::for_source(SourceIdentity source) const {
  Impulse copy = *this;
  copy.source_ = std::move(source);
  return copy;
}

Impulse Impulse::for_source(std::string description) const {
  return for_source(SourceIdentity{.description = std::move(description)});
}

graph::ValuesDigest Impulse::digest(const detail::ElementType& type, std::uint64_t hash) {
  return {detail::hash_value(detail::StoredCoder::of(type.coder())), hash};
}

PCollection<Bytes> Impulse::expand(const PBegin& pipeline) const {
  return detail::add_step<Bytes>(pipeline, {.operation = graph::Impulse{source_, digest_values_}});
}

PCollection<std::int64_t> GenerateSequence::expand(const PBegin& pipeline) const {
  if (range_.end < range_.begin) {
    builder_of(pipeline).refuse(
        fmt::format("the sequence ends at {}, before it begins at {}", range_.end, range_.begin));
  }
  return pipeline | Impulse().for_source(SourceIdentity::numbers(range_.begin, range_.end)) |
         named("Emit", ParDo(EmitSequence{range_}));
}

}  // namespace millrace
