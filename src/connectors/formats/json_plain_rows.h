#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/conventions.h"
#include "connectors/formats/plain_values.h"
#include "millrace/formats/read_rows.h"

namespace millrace::formats {

/// Reads the plain lines of JSON Lines: those with one object whose values are plain, and no white space but single
/// spaces. Lines nearly always have their keys in one order, so it remembers which key followed which, and checks the
/// text between two values by one comparison. It gives exactly what the general reader would, and leaves it the rest.
class JsonPlainRows {
 public:
  JsonPlainRows(const ValueType& row, const FileConventions& conventions);

  /// Fills the row from the first line, and returns the size of that with its ending. It returns 0 for a line that is
  /// not plain, and may have changed the row. The text must be UTF-8, and followed by padding of line feeds.
  std::size_t read(std::string_view lines, const detail::RowSlots& slots, void* row);

  /// The same, but fields that the line lacks stay as they are. If the line is not plain, the general reader sets again
  /// all that this has changed.
  std::size_t read_without_reset(std::string_view lines, void* row);

 private:
  struct Object;

  /// How to read a value of a field's type, or of a type within it.
  struct Value {
    const ValueType* declared;
    const ValueType* type;  ///< It is what the declared type holds, if that is an optional.
    PlainReader bare;
    PlainReader quoted;
    Object* object = nullptr;
    std::vector<Value> element{};  ///< A list or a map has one.
  };

  /// The text from the end of one value, or the start of the object, to the start of the next, such as `, "price": `.
  struct Key {
    std::string text;
    std::size_t field;  ///< It is the number of fields if the key names none.
    std::size_t next = 0;
  };

  struct Object {
    const ValueType* type = nullptr;
    std::vector<Value> values{};
    std::vector<Key> keys{};
    std::size_t first_key = 0;
  };

  Object* plan_object(const ValueType& type, const FileConventions& conventions);
  Value plan_value(const Field& field, const ValueType& declared, const FileConventions& conventions);

  // Each of these returns the end of what it has read, or null if that is not plain.
  const char* read_object(const char* at, Object& object, void* value, int depth);
  const char* read_value(const char* at, const Value& plan, void* value, int depth);
  const char* read_container(const char* at, const Value& plan, void* value, int depth);
  const char* read_string(const char* at, const Value& plan, void* value);

  bool comes_next(const Key& key, const char* at) const;

  /// Returns the index of the key at `at`, which it may add, or the number of keys if it is not plain.
  static std::size_t find_key(const char* at, Object& object);

  std::map<const ValueType*, Object> objects_;
  Object* row_;
  const char* end_ = nullptr;

  /// Once a line has left a field as it was, every row is reset before it is read.
  bool resets_rows_ = false;
};

}  // namespace millrace::formats
