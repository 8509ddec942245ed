#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <string>
#include <string_view>

namespace millrace::stage {

/// What the common standard libraries keep within the string object.
inline constexpr std::size_t kShortStringBytes = 15;

/// Constructs a string of 1 to `kShortStringBytes` bytes with no call and no branch on its length. The lengths of
/// words and fields cannot be predicted, and `memcpy` loses more to that than the copy costs.
inline void construct_short_string(void* slot, std::string_view text) {
  static constexpr std::array<char, kShortStringBytes> kBlank{};
  const std::size_t size = text.size();
  auto* const string = ::new (slot) std::string(kBlank.data(), kBlank.size());
  char* const to = string->data();

  // Four overlapping words cover four bytes or more. A shorter text copies blanks here, and is covered below.
  const std::array<const char*, 2> sources{kBlank.data(), text.data()};
  const char* const from = sources[static_cast<std::size_t>(size >= 4)];
  const std::size_t last = (size - 4) * static_cast<std::size_t>(size >= 4);
  const std::size_t step = (size / 8) * 4;
  for (const std::size_t at : {std::size_t{0}, step, last - step, last}) std::memcpy(to + at, from + at, 4);
  for (const std::size_t at : {std::size_t{0}, size / 2, size - 1}) to[at] = text[at];
  string->erase(size);
}

}  // namespace millrace::stage
