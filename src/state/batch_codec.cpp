#include "state/batch_codec.h"

#include <algorithm>

#include "millrace/coders/windowed.h"

// The format is a series of runs of rows that share a stamp: a count, the stamp, then the values. A row's weight
// is stored as the index of a first pane, which no real pane can have.
namespace millrace::state {

bool can_store(const stage::Batch& batch) {
  const detail::ElementType& type = batch.values.type();
  return type.coder != nullptr && !type.holds_paged_values(batch.values.at(0), batch.size());
}

void encode_rows(const stage::Batch& batch, std::size_t first, std::size_t end, Encoder& out) {
  const detail::ElementType& type = batch.values.type();
  const bool has_weights = batch.stamps.has_weights();
  for (std::size_t row = first; row < end;) {
    const std::size_t run_end = has_weights ? row + 1 : std::min(batch.stamps.run_end(row), end);
    Stamp stamp = batch.stamps[row];
    if (has_weights) stamp.pane = Pane{true, false, Pane::Timing::kEarly, batch.stamps.weight(row), -1};
    out.put_varint(run_end - row);
    encode(stamp.time, out);
    encode(stamp.window, out);
    encode_pane(stamp.pane, out);
    for (; row < run_end; ++row) type.encode(batch.values.at(row), out);
  }
}

Extent store_batch(const stage::Batch& batch, SpillWriter& writer) {
  Encoder out;
  encode_rows(batch, 0, batch.size(), out);
  writer.append(out.bytes());
  return writer.finish();
}

stage::Batch load_batch(const Extent& extent, const detail::ElementType& type, const detail::Evolution* evolution) {
  std::string bytes;
  extent.read(bytes);
  stage::Batch batch(type);
  for (Decoder in(bytes); in.remaining() != 0;) {
    const std::size_t first = batch.size();
    const std::size_t end = first + in.get_varint();
    Stamp stamp{decode<Timestamp>(in), decode<Window>(in), decode_pane(in)};
    while (batch.size() < end) {
      Encoder converted;
      if (evolution != nullptr) evolution->convert(in, converted);
      Decoder current(converted.bytes());
      batch.values.append_decoded(evolution != nullptr ? current : in);
    }
    const std::int64_t weight = stamp.pane.is_first ? stamp.pane.index : 0;
    if (weight > 0) stamp.pane = {};
    batch.stamps.extend(end, stamp);
    for (std::size_t row = first; weight > 0 && row < end; ++row) batch.stamps.set_weight(row, weight);
  }
  return batch;
}

}  // namespace millrace::state
