#include "millrace/sdk/apply.h"

namespace millrace::detail {

std::string short_type_name(std::string_view type_name) {
  std::string name;
  int depth = 0;
  for (const char c : type_name) {
    if (c == '<') ++depth;
    if (depth == 0) name += c;
    if (c == '>') --depth;
  }
  name.erase(0, name.rfind(':') + 1);
  return name.empty() ? "Composite" : name;
}

}  // namespace millrace::detail
