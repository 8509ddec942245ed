#pragma once

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::protobuf {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::FileDescriptor;

/// The texts of .proto files, by the names that import them.
using Imports = std::map<std::string, std::string>;

/// A .proto file and those that it imports, parsed. Its methods throw `std::invalid_argument`.
class ProtoFile {
 public:
  /// A text may also be a `FileDescriptorProto` in base64, as some clients put them in a registry. Protobuf's own
  /// files need not be given. Nor need one whose types no struct uses, such as a file of options.
  ProtoFile(const std::string& text, const Imports& imports);

  const FileDescriptor& descriptor() const { return *file_; }

  /// The name may leave out the package. An empty one means the file's only message.
  const Descriptor& message_named(const std::string& name) const;

  /// Finds a message by its place among those of the file, and then among those nested in each.
  const Descriptor& message_at(const std::vector<std::int64_t>& indexes) const;

 private:
  const FileDescriptor* build(const std::string& name, const std::string& text, const Imports& imports, int depth);

  google::protobuf::DescriptorPool pool_;
  const FileDescriptor* file_;
};

using SharedProtoFile = std::shared_ptr<const ProtoFile>;

/// The inverse of `message_at`.
std::vector<std::int64_t> indexes_of(const Descriptor& message);

}  // namespace millrace::protobuf
