// Offers transforms of a web server's log to pipelines in Beam's other languages. errors_by_path.py uses them.
#include <millrace/expansion.h>
#include <millrace/millrace.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mr = millrace;
using namespace std::chrono;

namespace {

/// One line of the log, such as:
///
///     192.0.2.7 - - [10/Oct/2026:13:55:36 -0700] "GET /search?q=red+shoes HTTP/1.1" 200 2326
struct Request {
  std::string client;
  mr::Timestamp time;
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::int32_t status = 0;
  std::optional<std::int64_t> bytes;
};

/// Removes and returns what comes before `end`, which is dropped too. If there is no `end`, that is all of the text.
std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
  return taken;
}

template <class Number = int>
Number to_number(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end()) throw std::invalid_argument(fmt::format("{:?} is not a number", text));
  return number;
}

mr::Timestamp to_time(std::string_view text) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const day day_of_month(to_number<unsigned>(take_until(text, "/")));
  const month month_of_year(static_cast<unsigned>(kMonths.find(take_until(text, "/")) / 3) + 1);
  const year_month_day date(year(to_number(take_until(text, ":"))), month_of_year, day_of_month);
  if (!date.ok()) throw std::invalid_argument("there is no such date");
  mr::Timestamp time = sys_days(date) + hours(to_number(take_until(text, ":")));
  time += minutes(to_number(take_until(text, ":")));
  time += seconds(to_number(take_until(text, " ")));
  const int zone = to_number(text.substr(text.starts_with('+') ? 1 : 0));
  return time - hours(zone / 100) - minutes(zone % 100);
}

std::string url_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '%') {
      decoded += static_cast<char>(to_number(text.substr(at + 1, 2), 16));
      at += 2;
    } else {
      decoded += text[at] == '+' ? ' ' : text[at];
    }
  }
  return decoded;
}

Request parse(std::string_view line) {
  Request request;
  request.client = take_until(line, " ");
  take_until(line, "[");
  request.time = to_time(take_until(line, "] \""));
  request.method = take_until(line, " ");
  std::string_view target = take_until(line, " ");
  request.path = take_until(target, "?");
  while (!target.empty()) {
    std::string_view parameter = take_until(target, "&");
    const std::string name = url_decoded(take_until(parameter, "="));
    request.query[name] = url_decoded(parameter);
  }
  take_until(line, "\" ");
  request.status = to_number(take_until(line, " "));
  if (const std::string_view size = take_until(line, " "); size != "-") request.bytes = to_number<std::int64_t>(size);
  return request;
}

struct ParseSettings {
  std::int32_t least_status = 0;  ///< Requests with a lower status are dropped.
};

mr::PCollection<Request> parse_log(const mr::PCollection<std::string>& lines, const ParseSettings& settings) {
  const auto is_wanted = [settings](const Request& request) { return request.status >= settings.least_status; };
  return lines | mr::named("Parse", mr::Map([](const std::string& line) { return parse(line); })) |
         mr::Filter(is_wanted);
}

/// The caller's rows may have other fields too.
struct Visit {
  std::string client;
};

struct AlarmSettings {
  std::int64_t limit = 100;
};

/// Emits a client once, as soon as it has made so many requests in a window.
struct RaiseAlarm {
  struct State {
    mr::ValueState<std::int64_t> requests{"requests"};
  };

  void process(const mr::KV<std::string, Visit>& visit, State& state, mr::Output<std::string>& out) const {
    if (++state.requests.edit() == limit) out.emit(visit.key);
  }

  std::int64_t limit;
};

mr::PCollection<std::string> busy_clients(const mr::PCollection<Visit>& visits, const AlarmSettings& settings) {
  if (settings.limit < 1) throw std::invalid_argument("the limit must be at least 1");
  return visits | mr::WithKeys([](const Visit& visit) { return visit.client; }) |
         mr::named("RaiseAlarm", mr::ParDo(RaiseAlarm{settings.limit}));
}

}  // namespace

int main(int argc, char** argv) {
  mr::ExpansionService service;
  service.add<std::string, ParseSettings>("parse_log", "Parses lines of the Common Log Format", parse_log);
  service.add<Visit, AlarmSettings>("busy_clients", "Finds the clients that make many requests", busy_clients);
  return service.run_main(argc, argv);
}
