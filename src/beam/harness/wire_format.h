#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "beam/portable/beam.h"
#include "millrace/coders/windowed.h"

namespace millrace::harness {

/// A coder of the descriptor. A length prefix around bytes or text is left out, since it changes nothing.
CoderTree read_coder(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& coder_id);

CoderTree window_coder_of(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& collection_id);

/// The coder of a collection's elements as nodes pass them on, which is without any length prefix of the runner's.
const model::Coder& element_coder_of(const fn_api::ProcessBundleDescriptor& descriptor,
                                     const std::string& collection_id);

/// Reads one value, and returns its bytes without any such prefix.
std::string_view take_value(const CoderTree& coder, Decoder& in);

/// Writes a block of `count` encoded values, as one of the runner's byte strings.
void put_block(std::size_t count, std::string_view values, Encoder& out);

struct Block {
  std::size_t count;
  std::string_view values;
};

Block take_block(Decoder& in);

void put_header(const CoderTree& windows, const Stamp& stamp, Encoder& out);

/// Finds whole items in a stream whose messages may end anywhere.
class Reassembler {
 public:
  /// `parse` reads one item from a `Decoder`, and has no effects. `take` gets what it returned.
  template <class Parse, class Take>
  void feed(std::string bytes, bool is_last, const Parse& parse, const Take& take) {
    pending_ = pending_.empty() ? std::move(bytes) : std::move(pending_) + bytes;
    if (!is_last && pending_.size() < next_try_) return;
    std::size_t done = 0;
    for (Decoder in(pending_); in.remaining() != 0; done = pending_.size() - in.remaining()) {
      decltype(parse(in)) item;
      try {
        item = parse(in);
      } catch (const DecodeError&) {
        if (is_last) throw;
        break;
      }
      take(item);
    }
    pending_.erase(0, done);
    // Trying again after every message would take quadratic time over a large item.
    next_try_ = 2 * pending_.size();
  }

 private:
  std::string pending_;
  std::size_t next_try_ = 0;
};

}  // namespace millrace::harness
