#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "millrace/postgres/parameters.h"

namespace millrace::postgres {

/// Runs one prepared statement on a bounded pool of connections, which it opens as they are needed. Thread-safe.
class StatementPool {
 public:
  /// Throws `std::invalid_argument`.
  StatementPool(std::string url, std::string query, const detail::ValueType& row, std::size_t connections);
  ~StatementPool();

  /// Sets a new row from the result, or returns false if that is empty.
  bool fetch(const Parameters& parameters, void* row);

 private:
  class Connections;
  std::unique_ptr<Connections> connections_;
};

/// A function from a key to its row, if it has one. Any thread may call it, and its copies share their connections.
template <class Row>
class Lookup {
 public:
  Lookup(std::string url, std::string query, std::size_t connections)
      : pool_(std::make_shared<StatementPool>(std::move(url), std::move(query), detail::row_type<Row>(), connections)) {
  }

  /// The key is the query's one parameter, or a tuple or struct of its parameters in order. The call blocks. It throws
  /// `ServiceUnavailable` while the server is down, `std::invalid_argument` if the fault is this key's or its row's,
  /// and `FatalError` if no key would do better.
  template <class Key>
  std::optional<Row> operator()(const Key& key) const {
    Parameters parameters;
    add_parameters(key, parameters);
    auto row = detail::FieldAccess::make_default<Row>();
    if (!pool_->fetch(parameters, &row)) return std::nullopt;
    return row;
  }

 private:
  std::shared_ptr<StatementPool> pool_;
};

}  // namespace millrace::postgres
