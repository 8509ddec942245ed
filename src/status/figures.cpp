#include "status/figures.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <utility>

namespace millrace::status {
namespace {

/// Returns the amount as a short number and a metric prefix.
std::pair<std::string, std::string_view> scaled(double amount) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P"});
  std::size_t step = 0;
  for (; amount >= 999.5 && step + 1 < kPrefixes.size(); ++step) amount /= 1000;
  const bool is_whole = amount >= 99.95 || (step == 0 && amount == std::floor(amount));
  return {fmt::format("{:.{}f}", amount, is_whole ? 0 : amount >= 9.995 ? 1 : 2), kPrefixes.at(step)};
}

}  // namespace

std::string short_count(double count) {
  const auto [number, prefix] = scaled(count);
  return fmt::format("{}{}", number, prefix);
}

std::string short_bytes(double bytes) {
  const auto [number, prefix] = scaled(bytes);
  return fmt::format("{} {}B", number, prefix);
}

std::string short_time(runner::Seconds time) {
  if (time.count() < 0.9995) return fmt::format("{:.0f} ms", time.count() * 1000);
  if (time.count() < 9.95) return fmt::format("{:.1f} s", time.count());
  const long long seconds = std::llround(time.count());
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  if (seconds < 172'800) return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{} days", seconds / 86'400);
}

std::string in_quotes(std::string_view shown) {
  std::ostringstream out;
  out << std::quoted(shown);
  return std::move(out).str();
}

}  // namespace millrace::status
