#pragma once

#include <string>

#include "millrace/aws/credentials.h"
#include "millrace/kafka.h"

// Amazon MSK, for programs that link Millrace::msk.
namespace millrace::msk {

struct IamOptions {
  std::string region{};  ///< The cluster's. By default that in the brokers' names, or of AWS's usual settings.
  aws::Credentials credentials{};
};

/// `cluster`, logging in by IAM. Tokens are signed where and when they are needed, so this asks nothing of AWS.
kafka::Cluster with_iam(kafka::Cluster cluster, IamOptions options = {});

}  // namespace millrace::msk
