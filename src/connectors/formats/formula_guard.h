#pragma once

#include <string_view>

// A spreadsheet that opens a CSV file runs cells that look like formulas, unless they start with an apostrophe. Other
// readers take that apostrophe for data, so it is written only where it is needed.
namespace millrace::formats {

/// Whether a spreadsheet would run the text. It runs whatever follows `=`. After `+`, `-` or `@` it takes a function,
/// a link to another program or file, a cell or a sum, so `+1 555`, `-5` and `@home` are safe.
bool needs_formula_guard(std::string_view text);

/// Whether the text has an apostrophe before anything that a writer might guard.
bool has_formula_guard(std::string_view text);

}  // namespace millrace::formats
