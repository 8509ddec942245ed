#include "connectors/postgres/session.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "millrace/base/log.h"

namespace millrace::postgres {
namespace {

/// Whether an error with this SQLSTATE may go away by itself.
bool may_pass(std::string_view code) {
  constexpr std::array kPassing{
      "0800",                              // A connection has failed.
      "25006",                             // The server is read-only, as it is during a failover.
      "40",                                // A deadlock, or a conflict with another transaction.
      "53000", "53100", "53200", "53300",  // The server is short of disk, memory or connections.
      "55006",                             // The replication slot is in use.
      "55P03",                             // A lock was not granted in time.
      "57",                                // The statement was cancelled, or the server is shutting down.
      "58030",                             // The server's disk has failed.
  };
  return std::ranges::any_of(kPassing, [code](const char* prefix) { return code.starts_with(prefix); });
}

std::vector<const char*> pointers_to(const Parameters& parameters) {
  std::vector<const char*> pointers;
  pointers.reserve(parameters.size());
  for (const std::optional<std::string>& value : parameters) pointers.push_back(value ? value->c_str() : nullptr);
  return pointers;
}

int send_statement(PGconn* connection, const std::string& sql, const Parameters& parameters) {
  return PQsendQueryParams(connection, sql.c_str(), static_cast<int>(parameters.size()), nullptr,
                           pointers_to(parameters).data(), nullptr, nullptr, 0);
}

}  // namespace

bool ServerError::is_fault_of_values() const {
  constexpr std::array kCodes{
      "22",     // A value is invalid for its type.
      "23",     // A constraint is broken.
      "54000",  // A row is too large, as for an index.
      "P0001",  // A trigger has raised an exception.
  };
  return std::ranges::any_of(kCodes, [this](const char* prefix) { return code_.starts_with(prefix); });
}

std::vector<Column> Result::columns() const {
  std::vector<Column> all;
  all.reserve(static_cast<std::size_t>(PQnfields(get())));
  for (int index = 0; index < PQnfields(get()); ++index)
    all.push_back({PQfname(get(), index), PQftype(get(), index), PQfmod(get(), index)});
  return all;
}

std::optional<std::string_view> Result::value(int row, int column) const {
  if (PQgetisnull(get(), row, column) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(get(), row, column), static_cast<std::size_t>(PQgetlength(get(), row, column)));
}

std::int64_t Result::integer(int column) const {
  std::int64_t number = 0;
  if (!absl::SimpleAtoi(value(0, column).value_or("0"), &number))
    throw FatalError(fmt::format("PostgreSQL gave {:?} in place of an integer", text(column)));
  return number;
}

Session::Session(const Address& address, Options options)
    : server_(address.name()),
      deadline_(options.deadline),
      connection_(log_in(address, options.replicates, {.deadline = options.deadline})) {
  constexpr int kOldestVersion = 140'000;
  if (PQserverVersion(native()) < kOldestVersion) throw FatalError(server_ + " is older than version 14");
  PQsetNoticeProcessor(native(), [](void*, const char*) {}, nullptr);
  PQsetnonblocking(native(), 1);
  // The first four fix how values are written. The time zone is left alone, since users' SQL may depend on it. The
  // rest let the server notice a machine that has vanished, and free what its sessions hold.
  run_script(
      "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; "
      "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3");
}

Result Session::run(const std::string& sql, const Parameters& parameters) {
  require(send_statement(native(), sql, parameters));
  return finish();
}

Result Session::run_script(const std::string& sql) {
  require(PQsendQuery(native(), sql.c_str()));
  return finish();
}

std::vector<Column> Session::prepare(const std::string& name, const std::string& sql) {
  require(PQsendPrepare(native(), name.c_str(), sql.c_str(), 0, nullptr));
  finish();
  require(PQsendDescribePrepared(native(), name.c_str()));
  return finish().columns();
}

Result Session::run_prepared(const std::string& name, const Parameters& parameters) {
  require(PQsendQueryPrepared(native(), name.c_str(), static_cast<int>(parameters.size()),
                              pointers_to(parameters).data(), nullptr, nullptr, 0));
  return finish();
}

void Session::run_streaming(const std::string& sql, const Parameters& parameters,
                            const std::function<void(const Result&)>& take) {
  require(send_statement(native(), sql, parameters));
#ifdef LIBPQ_HAS_CHUNK_MODE
  require(PQsetChunkedRowsMode(native(), 16));  // They are few, since a row may have megabytes.
#else
  require(PQsetSingleRowMode(native()));
#endif
  finish(take);
}

void Session::copy_in(const std::string& sql, const std::vector<std::string_view>& pieces) {
  constexpr std::size_t kLargestMessage = std::size_t{256} << 10U;
  run_script(sql);
  for (const std::string_view piece : pieces) {
    for (std::size_t at = 0; at < piece.size(); at += kLargestMessage) send(piece.substr(at, kLargestMessage));
  }
  require(PQputCopyEnd(native(), nullptr));
  finish();
}

void Session::lift_time_limits() {
  run_script(
      "SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('statement_timeout', "
      "'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')");
}

std::optional<std::string_view> Session::receive(std::chrono::milliseconds patience) {
  char* message = nullptr;
  int size = PQgetCopyData(native(), &message, /*async=*/1);
  if (size == 0) {
    exchange(false, patience);
    size = PQgetCopyData(native(), &message, /*async=*/1);
  }
  received_.reset(message);
  if (size == 0) return std::nullopt;
  if (size > 0) return std::string_view(message, static_cast<std::size_t>(size));
  finish();
  throw ServiceUnavailable(server_ + " has ended the stream of changes");
}

void Session::send(std::string_view message) {
  require(PQputCopyData(native(), message.data(), static_cast<int>(message.size())));
  flush();
}

void Session::require(int succeeded) const {
  if (succeeded == 1) return;
  throw ServiceUnavailable(fmt::format("the connection to {} has failed: {}", server_, last_failure(native())));
}

void Session::throw_error_of(const Result& result) const {
  const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  // An error that has no code is libpq's own.
  require(code != nullptr ? 1 : 0);
  std::string message;
  for (const char part : {PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    const char* text = PQresultErrorField(result.get(), part);
    if (text != nullptr) message += (message.empty() ? "" : ". ") + std::string(text);
    if (message.ends_with('.')) message.pop_back();
  }
  // Of the context of a COPY, which reads `COPY t, line 7, column c: "value"`, only the column tells a user anything.
  const char* context_or_null = PQresultErrorField(result.get(), PG_DIAG_CONTEXT);
  const std::string_view context = context_or_null != nullptr ? context_or_null : "";
  if (const std::size_t at = context.find(", column "); context.starts_with("COPY ") && at != std::string_view::npos)
    message += fmt::format(", in {}", context.substr(at + 2, context.find(':', at) - at - 2));

  if (may_pass(code) || PQstatus(native()) == CONNECTION_BAD) throw ServiceUnavailable(server_ + " says: " + message);
  throw ServerError(message, code);
}

/// Waits a little for the socket, and takes in what has come.
void Session::exchange(bool has_output, std::chrono::milliseconds patience) {
  if (Until{.deadline = deadline_}.is_over()) throw Interrupted();
  pollfd socket{PQsocket(native()), static_cast<short>(has_output ? POLLIN | POLLOUT : POLLIN), 0};
  poll(&socket, 1, static_cast<int>(patience.count()));
  require(PQconsumeInput(native()));
}

void Session::wait_while(const std::function<bool()>& is_waiting, bool has_output) {
  constexpr std::chrono::seconds kLongWait{30};
  auto warn_at = SteadyClock::now() + kLongWait;
  while (is_waiting()) {
    exchange(has_output, std::chrono::milliseconds(50));
    if (SteadyClock::now() < warn_at) continue;
    warn_at += kLongWait;
    log(LogLevel::kWarning, fmt::format("still waiting for {}. In pg_stat_activity, the process {} shows why", server_,
                                        PQbackendPID(native())));
  }
}

void Session::flush() {
  const auto has_output = [this] {
    const int status = PQflush(native());
    require(status >= 0 ? 1 : 0);
    return status == 1;
  };
  wait_while(has_output, true);
}

/// Returns the last result of what was sent. It reads on past an error, so that the session is ready for more.
Result Session::finish(const std::function<void(const Result&)>& take_rows) {
  flush();
  Result last(nullptr);
  while (true) {
    wait_while([this] { return PQisBusy(native()) != 0; }, false);
    Result next(PQgetResult(native()));
    if (next.get() == nullptr) break;
    const ExecStatusType status = PQresultStatus(next.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return next;
    if (take_rows && next.rows() > 0) take_rows(next);
    last = std::move(next);
  }
  // A null result has this status too.
  if (PQresultStatus(last.get()) == PGRES_FATAL_ERROR) throw_error_of(last);
  return last;
}

}  // namespace millrace::postgres
