#pragma once

#include <cstdint>

namespace millrace {

enum class JobState : std::uint8_t { kRunning, kDone, kFailed, kCancelled };

}  // namespace millrace
