#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/postgres/login.h"
#include "connectors/postgres/names.h"
#include "millrace/base/retry.h"
#include "millrace/postgres/parameters.h"

namespace millrace::postgres {

struct Column {
  std::string name{};
  std::uint32_t type = 0;      ///< The type's OID. For a domain, it is that of the base type.
  std::int32_t modifier = -1;  ///< It holds the precision of types that have one.
};

/// The server refused a statement, and would refuse it again.
class ServerError : public FatalError {
 public:
  ServerError(const std::string& message, std::string code) : FatalError(message), code_(std::move(code)) {}

  /// The SQLSTATE, whose first two characters are its class.
  const std::string& code() const { return code_; }

  /// Whether a row or a parameter is to blame, so that the statement could succeed with others.
  bool is_fault_of_values() const;

 private:
  std::string code_;
};

/// The answer to a statement, with its values as text.
class Result {
 public:
  explicit Result(PGresult* result) : result_(result, PQclear) {}

  const PGresult* get() const { return result_.get(); }
  int rows() const { return PQntuples(get()); }
  std::vector<Column> columns() const;

  /// Returns nothing for null.
  std::optional<std::string_view> value(int row, int column) const;

  // These read the first row, and take null for an empty text, 0 or false.
  std::string text(int column) const { return std::string(value(0, column).value_or("")); }
  std::int64_t integer(int column) const;
  bool flag(int column) const { return value(0, column) == "t"; }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

/// One connection, for one thread at a time. Each call throws `ServiceUnavailable` if a new session may do better,
/// `Interrupted` if the thread's `InterruptScope` is stopped, and otherwise `ServerError`. Only after the last of
/// these can the session still be used.
class Session {
 public:
  struct Options {
    bool replicates = false;  ///< It speaks the protocol of logical replication.
    SteadyClock::time_point deadline = SteadyClock::time_point::max();
  };

  explicit Session(const Address& address) : Session(address, Options()) {}
  Session(const Address& address, Options options);

  /// Runs one statement.
  Result run(const std::string& sql, const Parameters& parameters = {});

  /// Runs several statements in one round trip, or a replication command. Returns the last one's result.
  Result run_script(const std::string& sql);

  /// Prepares a statement without running it, and returns the columns of its result.
  std::vector<Column> prepare(const std::string& name, const std::string& sql);
  Result run_prepared(const std::string& name, const Parameters& parameters);

  /// Hands over a query's rows a few at a time, as they come.
  void run_streaming(const std::string& sql, const Parameters& parameters,
                     const std::function<void(const Result&)>& take);

  /// Runs a COPY FROM STDIN, whose data is these pieces one after another.
  void copy_in(const std::string& sql, const std::vector<std::string_view>& pieces);

  /// Switches off the server's limits on the time of a statement or a transaction. Bulk work that outlasted one would
  /// be tried again for ever.
  void lift_time_limits();

  /// During replication, returns the next message, which is valid until the next call; or nothing after `patience`.
  std::optional<std::string_view> receive(std::chrono::milliseconds patience);
  void send(std::string_view message);

 private:
  PGconn* native() const { return connection_.get(); }
  void require(int succeeded) const;
  [[noreturn]] void throw_error_of(const Result& result) const;

  void exchange(bool has_output, std::chrono::milliseconds patience);
  void wait_while(const std::function<bool()>& is_waiting, bool has_output);
  void flush();
  Result finish(const std::function<void(const Result&)>& take_rows = nullptr);

  std::string server_;
  SteadyClock::time_point deadline_;
  NativeConnection connection_;
  std::unique_ptr<char, void (*)(void*)> received_{nullptr, PQfreemem};
};

}  // namespace millrace::postgres
