#pragma once

#include <libpq-fe.h>

#include <memory>
#include <string>

#include "connectors/postgres/names.h"
#include "millrace/base/retry.h"

namespace millrace::postgres {

using NativeConnection = std::unique_ptr<PGconn, void (*)(PGconn*)>;

/// Connects and logs in. Throws `FatalError` if the login or the server's certificate is refused, `Interrupted` once
/// `until` is over, and `ServiceUnavailable` for any other failure.
NativeConnection log_in(const Address& address, bool replicates, const Until& until);

/// Returns libpq's account of the connection's last failure, on one line.
std::string last_failure(const PGconn* connection);

}  // namespace millrace::postgres
