// This function is alone in its file, since simdjson's header is large.
#include <simdjson.h>

#include "millrace/io/encoding.h"

namespace millrace {

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

}  // namespace millrace
