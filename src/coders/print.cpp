#include "millrace/coders/print.h"

#include <fmt/format.h>

#include <sstream>

namespace millrace::detail {

void Printer::add(std::string_view text) {
  if (!full()) text_.append(text.substr(0, kMaxLength + 1));
}

void Printer::add_quoted(std::string_view text) { add(fmt::format("{:?}", text.substr(0, kMaxLength))); }
void Printer::add_number(std::int64_t number) { add(fmt::to_string(number)); }
void Printer::add_number(std::uint64_t number) { add(fmt::to_string(number)); }
void Printer::add_number(double number) { add(fmt::to_string(number)); }
void Printer::add_number(float number) { add(fmt::to_string(number)); }

void Printer::add_duration(double count, std::intmax_t numerator, std::intmax_t denominator) {
  add(fmt::format("{}s", count * static_cast<double>(numerator) / static_cast<double>(denominator)));
}

void Printer::add_formatted(fmt::format_args value) { add(fmt::vformat("{}", value)); }

void Printer::add_streamed(const void* value, void (*write)(std::ostream&, const void*)) {
  std::ostringstream stream;
  write(stream, value);
  add(stream.str());
}

std::string Printer::finish() && {
  if (full()) {
    std::size_t end = kMaxLength;

    // The cut must not fall within a character.
    while (end > 0 && (static_cast<unsigned char>(text_[end]) & 0xC0U) == 0x80U) --end;
    text_.resize(end);
    text_ += "...";
  }
  return std::move(text_);
}

}  // namespace millrace::detail
