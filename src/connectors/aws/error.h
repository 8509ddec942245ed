#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace millrace::aws {

/// A request that failed. The message has no credentials in it.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kBusy,         ///< The request was throttled, or failed by the service's own fault.
    kUnreachable,  ///< No reply came, so the request may or may not have had its effect.
    kDenied,
    kRefused,  ///< The request was refused, for a reason that the caller may know by its name.
  };

  Error(Kind kind, std::string name, const std::string& message)
      : std::runtime_error(message), kind_(kind), name_(std::move(name)) {}

  /// Classifies a service's error reply.
  static Error from_reply(int status, std::string name, const std::string& message);

  Kind kind() const { return kind_; }
  const std::string& name() const { return name_; }

 private:
  Kind kind_;
  std::string name_;
};

}  // namespace millrace::aws
