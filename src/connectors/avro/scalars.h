#pragma once

#include <functional>
#include <string>

#include "connectors/avro/input.h"

// These plan how a value that has no parts, and is not null, goes to or from a field. Planning throws `BadValue` if the
// types do not fit, and so does a plan if one value does not.
namespace millrace::avro {

using ReadValue = std::function<void(Input& in, void* value)>;
using WriteScalar = std::function<void(const void* value, std::string& out)>;

ReadValue scalar_reader(const Node& node, const Field& field, const ValueType& type,
                        const formats::Conventions& conventions);

WriteScalar scalar_writer(const Node& node, const Field& field, const ValueType& type);

inline void put_sized(std::string_view bytes, std::string& out) {
  formats::put_zigzag(std::ssize(bytes), out);
  out.append(bytes);
}

inline constexpr Wide kMillisecond = 1'000'000;
inline constexpr Wide kDay = 86'400'000 * kMillisecond;

}  // namespace millrace::avro
