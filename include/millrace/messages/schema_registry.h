#pragma once

#include <cstdint>
#include <string>

namespace millrace {

class Flags;

/// A registry with the interface of Confluent's.
struct SchemaRegistry {
  std::string url{};

  // At most one of these is set. Neither is ever logged or stored.
  std::string login{};  ///< It is USER:PASSWORD, or an API key and its secret in that form.
  std::string token{};  ///< It is sent as a bearer token.

  /// Adds `--registry`, and the secrets `--registry_login` and `--registry_token`.
  void declare(Flags& flags);
};

/// Says which of a subject's schemas messages are written with.
enum class SchemaChoice : std::uint8_t {
  kRegister,  ///< The format's own schema, which is added to the subject if it is new.
  kLookUp,    ///< The format's own schema, which the subject must already have.
  kLatest,    ///< The subject's latest schema when the process writes its first message.
};

}  // namespace millrace
