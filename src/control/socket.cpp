#include "control/socket.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <set>
#include <sstream>
#include <string_view>
#include <thread>

#include "base/descriptor.h"

namespace millrace::control {
namespace {

constexpr std::string_view kNameStart = "millrace-control ";
constexpr std::string_view kChannel = "the control channel";

/// An abstract name starts with a NUL, and has exactly the length that is given with it.
struct SocketName {
  explicit SocketName(const Address& address) {
    const std::string text = fmt::format("{}{} {}", kNameStart, address.owner, address.token);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                  text.copy(&name.sun_path[1], sizeof name.sun_path - 1));
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size = 0;
};

ucred peer_of(int descriptor) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) detail::throw_errno("use", kChannel);
  return peer;
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) detail::throw_errno("open", kChannel);
}

Socket::~Socket() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Socket Socket::listen_at(const Address& address) {
  Socket socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const SocketName name(address);
  if (::bind(socket.descriptor_, name.get(), name.size) != 0 || ::listen(socket.descriptor_, SOMAXCONN) != 0)
    detail::throw_errno("open", kChannel);
  return socket;
}

std::optional<Socket> Socket::connect_to(const Address& address) {
  Socket socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const SocketName name(address);
  if (::connect(socket.descriptor_, name.get(), name.size) != 0) return std::nullopt;
  if (peer_of(socket.descriptor_).uid != address.owner) return std::nullopt;
  return socket;
}

std::optional<Socket> Socket::accept_owner() const {
  while (true) {
    const int accepted = ::accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC);
    if (accepted >= 0) {
      Socket connection(accepted);
      if (const uid_t user = peer_of(accepted).uid; user == ::geteuid() || user == 0) return connection;
    } else if (errno == EINVAL) {
      return std::nullopt;
    } else {
      // The process may be out of descriptors for a while.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

void Socket::close() const { ::shutdown(descriptor_, SHUT_RDWR); }

void Socket::send(const Message& message) const {
  std::string bytes;
  for (const std::string& field : message) bytes.append(field.c_str()).push_back('\0');
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) detail::throw_errno("write to", kChannel);
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  ::shutdown(descriptor_, SHUT_WR);
}

Message Socket::receive() const {
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const ssize_t size = ::recv(descriptor_, buffer.data(), buffer.size(), 0)) {
    if (size < 0 && errno == ECONNRESET) return {};
    if (size < 0 && errno != EINTR) detail::throw_errno("read from", kChannel);
    if (size > 0) bytes.append(buffer.data(), static_cast<std::size_t>(size));
  }
  Message message;
  std::istringstream fields(bytes);
  for (std::string field; std::getline(fields, field, '\0');) message.push_back(field);
  return message;
}

void Socket::set_timeout(int seconds) const {
  const timeval time{.tv_sec = seconds, .tv_usec = 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) ::setsockopt(descriptor_, SOL_SOCKET, option, &time, sizeof time);
}

pid_t Socket::peer_process() const { return peer_of(descriptor_).pid; }

std::vector<Address> list_addresses() {
  // A line of this file ends with a socket's name, and each connection to a listener has that listener's.
  std::ifstream sockets("/proc/net/unix");
  const std::string start = fmt::format(" @{}", kNameStart);
  std::set<std::string> names;
  for (std::string line; std::getline(sockets, line);) {
    if (const std::size_t at = line.find(start); at != std::string::npos) names.insert(line.substr(at + start.size()));
  }
  std::vector<Address> addresses;
  for (const std::string& name : names) {
    Address address;
    std::istringstream(name) >> address.owner >> address.token;
    if (address.owner == ::geteuid() || ::geteuid() == 0) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace millrace::control
