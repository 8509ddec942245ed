// Serves the parsing step of beam_parsing.py, which has the same step in Python.
#include <millrace/expansion.h>
#include <millrace/millrace.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mr = millrace;

namespace {

/// What a vehicle has sent in one message: its name, and then NMEA sentences, with semicolons between.
struct Upload {
  std::string vehicle;
  std::int64_t fixes = 0;
  std::int64_t damaged = 0;
  double top_knots = 0;
  double north = -90;
  double east = -180;
};

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

template <class Number, class... Base>
Number to_number(std::string_view text, Base... base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) throw std::invalid_argument(fmt::format("{:?} is not a number", text));
  return number;
}

/// An angle is written as whole degrees, and then minutes with two digits before their point.
double to_degrees(std::string_view angle, std::string_view side) {
  const std::size_t minutes = angle.find('.') - 2;
  const double degrees = to_number<int>(angle.substr(0, minutes)) + (to_number<double>(angle.substr(minutes)) / 60);
  return side == "S" || side == "W" ? -degrees : degrees;
}

void add_sentence(std::string_view sentence, Upload& upload) {
  sentence = sentence.substr(1);
  std::string_view body = take_until(sentence, '*');
  unsigned checksum = 0;
  for (const char each : body) checksum ^= static_cast<unsigned char>(each);
  if (checksum != to_number<unsigned>(sentence, 16)) {
    ++upload.damaged;
    return;
  }
  std::array<std::string_view, 8> fields;
  for (std::string_view& field : fields) field = take_until(body, ',');
  const auto [kind, time, status, latitude, north_or_south, longitude, east_or_west, knots] = fields;
  if (kind != "GPRMC" || status != "A") return;
  ++upload.fixes;
  upload.top_knots = std::max(upload.top_knots, to_number<double>(knots));
  upload.north = std::max(upload.north, to_degrees(latitude, north_or_south));
  upload.east = std::max(upload.east, to_degrees(longitude, east_or_west));
}

Upload parse_upload(const std::string& message) {
  std::string_view rest = message;
  Upload upload{.vehicle = std::string(take_until(rest, ';'))};
  while (!rest.empty()) add_sentence(take_until(rest, ';'), upload);
  return upload;
}

struct Files {
  std::string pattern;
};

}  // namespace

int main(int argc, char** argv) {
  mr::ExpansionService service;
  service.add<std::string>("parse_upload", "Parses a vehicle's NMEA sentences",
                           [](const auto& messages, const auto&) { return messages | mr::Map(parse_upload); });
  service.add<mr::PBegin, Files>("parse_files", "Parses files of them", [](const auto& pipeline, const Files& files) {
    return pipeline | mr::TextIO::read(files.pattern) | mr::Map(parse_upload);
  });
  return service.run_main(argc, argv);
}
