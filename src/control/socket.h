// The channel between a job and the `millrace` command. It is a Unix socket in Linux's abstract namespace, so it needs
// no writable folder, and goes with its process however that ends. Such a socket has no permissions, so each end asks
// the kernel who the other is.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace::control {

/// A request or a reply. Its first field says what it is, and no field has a NUL.
using Message = std::vector<std::string>;

/// Where one job listens.
struct Address {
  uid_t owner = 0;
  std::string token{};  ///< It is random, so that nobody can take the name first.
};

/// Failures throw `std::system_error`.
class Socket {
 public:
  static Socket listen_at(const Address& address);

  /// Returns nothing unless a process of the address's owner listens there.
  static std::optional<Socket> connect_to(const Address& address);

  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  /// Waits for a process of this one's user, or of root, and hangs up on any other. Returns nothing after `close`.
  std::optional<Socket> accept_owner() const;

  /// Any thread may call it.
  void close() const;

  /// Each end sends one message.
  void send(const Message& message) const;

  /// The result is empty if the other end has gone without a word.
  Message receive() const;

  /// Makes `send` and `receive` fail when the other end is silent for so long.
  void set_timeout(int seconds) const;

  /// The other end's process, as this one's namespace numbers it.
  pid_t peer_process() const;

 private:
  explicit Socket(int descriptor);

  int descriptor_;
};

/// The jobs that this process may talk to: its user's or, for root, everybody's.
std::vector<Address> list_addresses();

}  // namespace millrace::control
