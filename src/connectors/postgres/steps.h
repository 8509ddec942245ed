#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>

#include "connectors/postgres/session.h"
#include "millrace/graph/builder.h"

// What the transforms do alike as a pipeline is built.
namespace millrace::postgres {

/// Throws `std::invalid_argument` unless a transform can have that many.
void require_connections(std::size_t count);

/// Returns `build()`. If that throws `std::invalid_argument`, it refuses the transform being applied.
template <class Build>
auto build_or_refuse(const graph::Builder& builder, const Build& build) {
  try {
    return build();
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
}

/// Has the embedded runner call `check` as the job starts, so that a fault shows before there are any rows. If the
/// server does not answer soon, the job starts without it. Other runners' jobs may be submitted from a machine that
/// cannot reach the server, so they have no such check.
void check_before_run(graph::Builder& builder, const Address& address, std::function<void(Session&)> check);

}  // namespace millrace::postgres
