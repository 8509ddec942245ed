#include "connectors/postgres/names.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "base/environment.h"

namespace millrace::postgres {
namespace {

/// A bare @ or / in a password makes libpq take a part of it for the host or the database, which messages show.
bool has_unescaped_password(std::string_view url) {
  for (const std::string_view scheme : {"postgresql://", "postgres://"}) {
    if (!url.starts_with(scheme)) continue;
    url.remove_prefix(scheme.size());
    const std::size_t last_at = url.substr(0, url.find('?')).rfind('@');
    return last_at != std::string_view::npos && url.find_first_of("@/") < last_at;
  }
  return false;
}

}  // namespace

Address::Address(std::string url) : url_(std::move(url)) {
  // The library's own explanation is not asked for, since it would quote the URL.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(PQconninfoParse(url_.c_str(), nullptr),
                                                                               PQconninfoFree);
  if (!options || has_unescaped_password(url_)) {
    throw std::invalid_argument(
        "the URL of the database is not valid. Its form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, "
        "with libpq's names for settings. In a password, write @ as %40, / as %2F and % as %25");
  }
  std::map<std::string, std::string> given;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  given.try_emplace("sslrootcert", detail::environment_variable("PGSSLROOTCERT"));
  given.try_emplace("sslmode", detail::environment_variable("PGSSLMODE"));
  // Beside "system", libpq itself refuses any weaker mode.
  trusts_system_ = given["sslrootcert"] == "system" && (given["sslmode"].empty() || given["sslmode"] == "verify-full");

  name_ = "PostgreSQL";
  if (given.contains("host")) name_ += " at " + given["host"];
  if (given.contains("host") && given.contains("port")) name_ += ":" + given["port"];
  if (given.contains("host") && given.contains("dbname")) name_ += "/" + given["dbname"];
}

std::string quote_name(std::string_view name) {
  // The server would cut a longer name short, and so might find another table or column.
  constexpr std::size_t kLongestName = 63;
  if (name.empty() || name.size() > kLongestName || name.find('\0') != std::string_view::npos) {
    throw std::invalid_argument(
        fmt::format("{:?} cannot be a name in PostgreSQL, where one has 1 to {} bytes", name, kLongestName));
  }
  return fmt::format("\"{}\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}));
}

std::string quote_names(const std::vector<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), quote_name);
  return fmt::to_string(fmt::join(quoted, ", "));
}

std::string quote_table(std::string_view table) {
  std::vector<std::string> parts(1);
  bool is_in_quotes = false;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if (is_in_quotes && table.substr(at).starts_with("\"\"")) {
      parts.back() += table[at++];
    } else if (table[at] == '"' && (is_in_quotes || parts.back().empty())) {
      is_in_quotes = !is_in_quotes;
    } else if (table[at] == '.' && !is_in_quotes) {
      parts.emplace_back();
    } else {
      parts.back() += table[at];
    }
  }
  if (is_in_quotes || parts.size() > 2)
    throw std::invalid_argument(fmt::format("{:?} is neither TABLE nor SCHEMA.TABLE", table));
  if (parts.size() == 1) return quote_name(parts.front());
  return quote_name(parts.front()) + "." + quote_name(parts.back());
}

std::string quote_string(std::string_view text) {
  return fmt::format("'{}'", absl::StrReplaceAll(text, {{"'", "''"}}));
}

}  // namespace millrace::postgres
