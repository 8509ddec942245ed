#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {

/// Binary data that an element owns. Unlike `std::string`, it tells other Beam SDKs not to expect UTF-8.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string data) : data_(std::move(data)) {}
  explicit Bytes(std::string_view data) : data_(data) {}
  explicit Bytes(const char* text) : data_(text) {}
  explicit Bytes(std::span<const std::byte> data) : data_(reinterpret_cast<const char*>(data.data()), data.size()) {}

  /// Views the bytes as characters. They need not be UTF-8.
  std::string_view text() const { return data_; }

  std::span<const std::byte> span() const { return std::as_bytes(std::span(data_)); }
  const std::string& str() const { return data_; }

  /// Returns the bytes, to change in place.
  std::string& edit() { return data_; }

  std::size_t size() const { return data_.size(); }
  bool empty() const { return data_.empty(); }

  friend auto operator<=>(const Bytes&, const Bytes&) = default;

 private:
  std::string data_;
};

}  // namespace millrace
