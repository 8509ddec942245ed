#include "engine/execute/scrambler.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace millrace::engine {
namespace {

stage::Values round_trip(const stage::Values& values) {
  const detail::ElementType& type = values.type();
  stage::Values decoded(type);
  Encoder out;
  for (std::size_t row = 0; row < values.size(); ++row) {
    try {
      out.clear();
      type.encode(values.at(row), out);
      Decoder in(out.bytes());
      decoded.append_decoded(in);
      in.expect_end();
      if (type.equal != nullptr && !type.equal(values.at(row), decoded.at(row)))
        Decoder::fail("the value comes back changed");
    } catch (const DecodeError& error) {
      throw std::runtime_error(
          fmt::format("the coder of {} does not read back what it writes: {}", type.name, error.what()));
    }
  }
  return decoded;
}

}  // namespace

void Scrambler::scramble(stage::Batch& batch) {
  if (batch.values.type().coder != nullptr) batch.values = round_trip(batch.values);
  std::vector<std::uint32_t> rows(batch.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::shuffle(rows, random_);
  stage::Batch shuffled(batch.values.type());
  shuffled.append_moved(batch, rows);
  batch = std::move(shuffled);
}

}  // namespace millrace::engine
