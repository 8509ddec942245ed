#include "connectors/postgres/login.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "base/trust_store.h"

namespace millrace::postgres {
namespace {

/// To libpq, "system" means the folder where OpenSSL was installed, which a copied program does not have. Returns the
/// file to use instead, or an empty string to leave the setting alone.
std::string file_of_authorities(const Address& address) {
  if (!address.trusts_system()) return "";
  const detail::TrustStore store = detail::find_trust_store();
  // libpq has no setting for folders, but OpenSSL reads the variable that names them.
  return store.folders.empty() ? store.file : "";
}

NativeConnection connect_blocking(const Address& address, bool replicates) {
  const std::string authorities = file_of_authorities(address);
  // Later settings win, unless they are empty. So the URL may change those before it, and not those after it.
  const std::vector<std::pair<const char*, const char*>> settings{
      {"fallback_application_name", "millrace"},
      {"connect_timeout", "10"},
      {"keepalives_idle", "30"},
      {"keepalives_interval", "10"},
      {"keepalives_count", "3"},
      {"tcp_user_timeout", "60000"},
      {"dbname", address.secret_url().c_str()},
      {"sslrootcert", authorities.c_str()},
      {"sslmode", authorities.empty() ? "" : "verify-full"},
      {"client_encoding", "UTF8"},
      {"replication", replicates ? "database" : "false"},
      {nullptr, nullptr},
  };
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : settings) {
    names.push_back(name);
    values.push_back(value);
  }
  NativeConnection connection(PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1), PQfinish);
  if (!connection) throw std::bad_alloc();
  return connection;
}

/// The failure's message must be a verbose one, since libpq gives the SQLSTATE of a login in no other way.
bool is_refused_for_good(const PGconn* connection) {
  constexpr std::array kSigns{// The server refuses the user, the password or the database.
                              " 28000: ", " 28P01: ", " 3D000: ", " 42501: ",
                              // The library refuses the server, or one of the URL's settings.
                              "certificate", "does not support SSL", "invalid "};
  const std::string failure = last_failure(connection);
  // With settings that are not valid, a reset clears the message and tries nothing.
  if (failure.empty()) return true;
  return PQconnectionNeedsPassword(connection) != 0 ||
         std::ranges::any_of(kSigns, [&failure](const char* sign) { return absl::StrContains(failure, sign); });
}

NativeConnection connect_or_throw(const Address& address, bool replicates) {
  NativeConnection connection = connect_blocking(address, replicates);
  if (PQstatus(connection.get()) == CONNECTION_OK) return connection;

  const std::string message = fmt::format("cannot connect to {}: {}", address.name(), last_failure(connection.get()));
  PQsetErrorVerbosity(connection.get(), PQERRORS_VERBOSE);
  PQreset(connection.get());
  if (PQstatus(connection.get()) == CONNECTION_OK) return connection;
  if (is_refused_for_good(connection.get())) throw FatalError(message);
  throw ServiceUnavailable(message);
}

}  // namespace

NativeConnection log_in(const Address& address, bool replicates, const Until& until) {
  // Only libpq's blocking call moves on from a silent host to the URL's next one, and even the other call blocks to
  // look a name up. So it runs on a thread that can be left behind.
  std::packaged_task<NativeConnection()> task([address, replicates] { return connect_or_throw(address, replicates); });
  std::future<NativeConnection> connection = task.get_future();
  std::thread thread(std::move(task));
  while (connection.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (until.is_over()) {
      thread.detach();
      throw Interrupted();
    }
  }
  thread.join();
  return connection.get();
}

std::string last_failure(const PGconn* connection) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(PQerrorMessage(connection)), {{"\n\t", ". "}, {"\n", "; "}});
}

}  // namespace millrace::postgres
