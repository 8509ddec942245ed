#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace millrace::formats {

/// The common standard libraries keep this much within the string object.
inline constexpr std::size_t kShortTextBytes = 15;

/// A short text is copied with the bytes that follow it, which takes no call and no branch on its length.
[[gnu::flatten]] inline void assign_text(std::string& to, std::string_view text, const char* end_of_text) {
  if (text.size() > kShortTextBytes || static_cast<std::size_t>(end_of_text - text.data()) < kShortTextBytes) {
    to.clear();
    to.append(text.data(), text.size());
    return;
  }
  if (to.capacity() == kShortTextBytes) {
    // It has no buffer to keep, and the compiler knows more about a new string than about an old one.
    std::destroy_at(&to);
    std::construct_at(&to, text.data(), kShortTextBytes);
  } else {
    to.clear();
    to.append(text.data(), kShortTextBytes);
  }
  to.erase(text.size());
}

}  // namespace millrace::formats
