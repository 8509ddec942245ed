#include "millrace/coders/element_type.h"

namespace millrace::detail {

template const ElementType& element_type<std::string>();
template const ElementType& element_type<Bytes>();
template const ElementType& element_type<std::int64_t>();
template const ElementType& element_type<KV<std::string, std::int64_t>>();

}  // namespace millrace::detail
