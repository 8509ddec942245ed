#include "millrace/stage/key_table.h"

#include <bit>
#include <stdexcept>

namespace millrace::stage {

void KeyIndex::reset(std::size_t entries) {
  slots_.assign(std::bit_ceil((2 * entries) + 4), Slot{});
  mask_ = slots_.size() - 1;
}

void KeyIndex::grow() {
  if (mask_ >= UINT32_MAX) throw std::length_error("a table cannot hold more than 2,147,483,648 keys");
  const Slots old = std::exchange(slots_, Slots(2 * slots_.size()));
  mask_ = slots_.size() - 1;
  for (const Slot slot : old) {
    if (slot.entry != kVacant) place(slot);
  }
}

}  // namespace millrace::stage
