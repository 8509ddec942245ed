#include "connectors/protobuf/proto_file.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <stdexcept>
#include <utility>

namespace millrace::protobuf {
namespace {

namespace pb = google::protobuf;

/// The file that is not imported has no name of its own. Errors call it by this one.
constexpr const char* kMainFile = "the .proto";

/// Keeps the first error, whether it is of syntax or of meaning.
class FirstError final : public pb::io::ErrorCollector, public pb::DescriptorPool::ErrorCollector {
 public:
  void RecordError(int line, pb::io::ColumnNumber column, std::string_view message) override {
    if (cause_.empty()) cause_ = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }

  void RecordError(std::string_view, std::string_view element, const pb::Message*, ErrorLocation,
                   std::string_view message) override {
    if (cause_.empty()) cause_ = fmt::format("{}: {}", element, message);
  }

  void throw_if_any(const std::string& file) const {
    if (!cause_.empty()) throw std::invalid_argument(fmt::format("{:.200} is not valid: {:.500}", file, cause_));
  }

 private:
  std::string cause_;
};

pb::FileDescriptorProto parse_proto(const std::string& name, const std::string& text) {
  constexpr std::size_t kLargestText = std::size_t{16} << 20U;
  if (text.size() > kLargestText) throw std::invalid_argument(fmt::format("{:.200} is larger than 16 MiB", name));
  pb::FileDescriptorProto parsed;
  // Any .proto that defines something has a brace, and so is not base64.
  std::string serialized;
  if (absl::Base64Unescape(text, &serialized) && parsed.ParseFromString(serialized)) return parsed;

  parsed.Clear();
  FirstError errors;
  // A file that names no syntax is proto2. Unless it is told so, the parser writes a warning to standard error.
  const bool names_syntax = text.find("syntax") != std::string::npos || text.find("edition") != std::string::npos;
  const std::string whole = names_syntax ? text : "syntax = 'proto2'; " + text;
  pb::io::ArrayInputStream input(whole.data(), static_cast<int>(whole.size()));
  pb::io::Tokenizer tokens(&input, &errors);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.Parse(&tokens, &parsed);
  errors.throw_if_any(name);
  return parsed;
}

/// Returns an empty text if libprotobuf has no such file.
std::string built_in_text(const std::string& name) {
  const FileDescriptor* const file =
      name.starts_with("google/protobuf/") ? pb::DescriptorPool::generated_pool()->FindFileByName(name) : nullptr;
  if (file == nullptr) return "";
  pb::FileDescriptorProto copy;
  file->CopyTo(&copy);
  return absl::Base64Escape(copy.SerializeAsString());
}

}  // namespace

ProtoFile::ProtoFile(const std::string& text, const Imports& imports) {
  pool_.AllowUnknownDependencies();
  file_ = build(kMainFile, text, imports, 0);
}

const FileDescriptor* ProtoFile::build(const std::string& name, const std::string& text, const Imports& imports,
                                       int depth) {
  constexpr int kDeepestImport = 100;
  if (depth > kDeepestImport)
    throw std::invalid_argument(fmt::format("{:.200} imports itself, or its imports go more than 100 deep", name));
  pb::FileDescriptorProto parsed = parse_proto(name, text);
  parsed.set_name(name);
  for (const std::string& imported : parsed.dependency()) {
    if (pool_.FindFileByName(imported) != nullptr) continue;
    const auto given = imports.find(imported);
    const std::string other = given != imports.end() ? given->second : built_in_text(imported);
    if (!other.empty()) build(imported, other, imports, depth + 1);
  }
  FirstError errors;
  const FileDescriptor* const file = pool_.BuildFileCollectingErrors(parsed, &errors);
  errors.throw_if_any(name);
  return file;
}

const Descriptor& ProtoFile::message_named(const std::string& name) const {
  if (name.empty() && file_->message_type_count() == 1) return *file_->message_type(0);
  for (const std::string& full_name : {fmt::format("{}.{}", file_->package(), name), name}) {
    const Descriptor* const found = pool_.FindMessageTypeByName(full_name);
    if (found != nullptr && found->file() == file_) return *found;
  }
  std::vector<std::string_view> names;
  names.reserve(static_cast<std::size_t>(file_->message_type_count()));
  for (int index = 0; index < file_->message_type_count(); ++index)
    names.emplace_back(file_->message_type(index)->name());
  throw std::invalid_argument(
      fmt::format("set the format's message, which is {:?}, to one that the .proto has: {}", name, names));
}

const Descriptor& ProtoFile::message_at(const std::vector<std::int64_t>& indexes) const {
  const Descriptor* message = nullptr;
  for (const std::int64_t index : indexes) {
    const int count = message == nullptr ? file_->message_type_count() : message->nested_type_count();
    if (index < 0 || index >= count)
      throw std::invalid_argument(fmt::format("the .proto has no message at the indexes {}", indexes));
    const int at = static_cast<int>(index);
    message = message == nullptr ? file_->message_type(at) : message->nested_type(at);
  }
  if (message == nullptr) throw std::logic_error("a message has at least one index");
  return *message;
}

std::vector<std::int64_t> indexes_of(const Descriptor& message) {
  std::vector<std::int64_t> indexes;
  for (const Descriptor* each = &message; each != nullptr; each = each->containing_type())
    indexes.insert(indexes.begin(), each->index());
  return indexes;
}

}  // namespace millrace::protobuf
