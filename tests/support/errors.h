#pragma once

#include <gmock/gmock.h>

#include <exception>
#include <string>

namespace millrace::test {

/// The message that `action` throws, or a note that it threw none.
template <class Error = std::exception, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

template <class... Parts>
auto Mentions(const Parts&... parts) {
  return ::testing::AllOf(::testing::HasSubstr(parts)...);
}

}  // namespace millrace::test
