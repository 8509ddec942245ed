#pragma once

#include <string>

#include "millrace/aws/credentials.h"
#include "millrace/kafka.h"

// This header logs in to Amazon MSK, for programs that link Millrace::msk.
namespace millrace::msk {

/// The settings of `msk::with_iam`.
struct IamOptions {
  std::string region{};  ///< The cluster's region. The default comes from the brokers' names, or AWS's usual settings.
  aws::Credentials credentials{};
};

/// Returns `cluster` with a login by IAM. Tokens are signed where and when they are needed, so this asks nothing of
/// AWS.
kafka::Cluster with_iam(kafka::Cluster cluster, IamOptions options = {});

}  // namespace millrace::msk
