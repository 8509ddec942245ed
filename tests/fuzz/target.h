#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string_view>

// Each NAME_fuzz.cpp is a program of its own, which defines `fuzz` and gets its `main` from libFuzzer.
namespace millrace::test {

/// An exception that comes out of this is a finding, as is anything that a sanitizer reports.
void fuzz(std::string_view input);

inline void require(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "%s:%u: the property does not hold\n", where.file_name(), where.line()));
  std::abort();
}

/// Removes the input's first byte, by which a target chooses its settings.
inline unsigned take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return choice;
}

}  // namespace millrace::test
