#include "millrace/postgres/lookup.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <condition_variable>
#include <vector>

#include "connectors/postgres/row_reader.h"
#include "connectors/postgres/steps.h"
#include "millrace/base/mutex.h"

namespace millrace::postgres {

class StatementPool::Connections {
 public:
  Connections(std::string url, std::string query, const formats::ValueType& row, std::size_t limit)
      : address_(std::move(url)), query_(std::move(query)), row_(row), idle_(limit) {}

  bool fetch(const Parameters& parameters, void* row) {
    std::unique_ptr<Prepared> connection = borrow();
    const absl::Cleanup return_it = [&] { give_back(std::move(connection)); };
    const Result result = run(connection, parameters);
    return read_only_row(result, connection->reader, parameters, row);
  }

 private:
  static constexpr const char* kStatementName = "lookup";

  struct Prepared {
    Prepared(const Address& address, const std::string& query, const formats::ValueType& row)
        : session(address), reader(row, session.prepare(kStatementName, query), "the result of the lookup") {}

    Session session;
    RowReader reader;
  };

  /// Waits for a place in the pool. Returns its connection, or null if it has none.
  std::unique_ptr<Prepared> borrow() {
    detail::Lock lock(mutex_);
    const auto has_place = [this]() MILLRACE_REQUIRES(mutex_) { return !idle_.empty(); };
    if (!given_back_.wait(lock.native(), InterruptScope::token(), has_place)) throw Interrupted();
    std::unique_ptr<Prepared> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void give_back(std::unique_ptr<Prepared> connection) {
    const detail::Lock lock(mutex_);
    const auto place = connection ? idle_.end() : idle_.begin();
    idle_.insert(place, std::move(connection));
    given_back_.notify_one();
  }

  /// A connection that fails is dropped. If it was an old one, a new one gets a try, since the server may have
  /// restarted or a table may have changed since the statement was prepared.
  Result run(std::unique_ptr<Prepared>& connection, const Parameters& parameters) const {
    const bool is_new = connection == nullptr;
    try {
      if (is_new) connection = std::make_unique<Prepared>(address_, query_, row_);
      return connection->session.run_prepared(kStatementName, parameters);
    } catch (const ServerError& error) {
      const std::string message = fmt::format("{} failed: {}", describe(parameters), error.what());
      if (connection && error.is_fault_of_values()) throw std::invalid_argument(message);
      connection.reset();
      if (is_new) throw FatalError(message);
    } catch (const ServiceUnavailable&) {
      connection.reset();
      if (is_new) throw;
    } catch (...) {
      connection.reset();
      throw;
    }
    return run(connection, parameters);
  }

  bool read_only_row(const Result& result, const RowReader& reader, const Parameters& parameters, void* row) const {
    if (result.rows() == 0) return false;
    if (result.rows() > 1) {
      throw std::invalid_argument(
          fmt::format("{} found {} rows, and may find only one. Give it a unique key, or a LIMIT", describe(parameters),
                      result.rows()));
    }
    Cells cells;
    get_cells(result, 0, cells);
    try {
      reader.read(cells, row);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{} found {}: {}", describe(parameters), reader.describe(cells), error.what()));
    }
    return true;
  }

  std::string describe(const Parameters& parameters) const {
    std::string text = fmt::format("the lookup {:?}", query_);
    for (std::size_t index = 0; index < parameters.size(); ++index)
      text += (index == 0 ? " with " : ", ") + describe_value(fmt::format("${}", index + 1), parameters[index]);
    return text;
  }

  const Address address_;
  const std::string query_;
  const formats::ValueType& row_;

  detail::Mutex mutex_;
  std::condition_variable_any given_back_;

  /// The places that are free. Those with a connection come last, so they are used before another is opened.
  std::vector<std::unique_ptr<Prepared>> idle_ MILLRACE_GUARDED_BY(mutex_);
};

StatementPool::StatementPool(std::string url, std::string query, const detail::ValueType& row,
                             std::size_t connections) {
  shapes_of(row);
  require_connections(connections);
  connections_ = std::make_unique<Connections>(std::move(url), std::move(query), row, connections);
}

StatementPool::~StatementPool() = default;

bool StatementPool::fetch(const Parameters& parameters, void* row) { return connections_->fetch(parameters, row); }

}  // namespace millrace::postgres
