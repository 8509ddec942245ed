#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a user names: the server, and the things in it. Names reach SQL only through these functions.
namespace millrace::postgres {

/// Where a database is, and how to log in to it.
class Address {
 public:
  /// Takes a URL or a string of settings, as libpq does. Throws `std::invalid_argument`, which never quotes it.
  explicit Address(std::string url);

  /// It may hold a password, so it is for libpq alone.
  const std::string& secret_url() const { return url_; }

  /// For messages, such as "PostgreSQL at db:5432/shop".
  const std::string& name() const { return name_; }

  /// Whether the server is to be verified against the machine's authorities, which `sslrootcert=system` asks for.
  bool trusts_system() const { return trusts_system_; }

 private:
  std::string url_;
  std::string name_;
  bool trusts_system_ = false;
};

/// Quotes one name for SQL. Throws `std::invalid_argument` if the server would not take it as it is.
std::string quote_name(std::string_view name);

/// Quotes each name, and puts commas between them.
std::string quote_names(const std::vector<std::string>& names);

/// Quotes `table` or `schema.table`. A part that has a dot in it comes in double quotes.
std::string quote_table(std::string_view table);

/// Quotes a string for one of the few commands that take no parameters.
std::string quote_string(std::string_view text);

}  // namespace millrace::postgres
