#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "millrace/fs/contents.h"
#include "millrace/io/encoding.h"

// What all readers of text do before they look for records.
namespace millrace::detail {

/// Throws if the contents are an archive, whose bytes are no one file's text.
void refuse_archive(const Contents& contents, const std::string& path);

/// Converts a stream to UTF-8. At bytes that are not of that encoding, reading throws and names their line.
std::unique_ptr<InputStream> transcoded(std::unique_ptr<InputStream> source, const std::string& encoding,
                                        const std::string& path);

/// The size of any byte order mark at the start of what should be UTF-8. Throws if it is the start of UTF-16 or UTF-32.
std::size_t size_of_byte_order_mark(std::string_view start, const std::string& path);

/// Throws if what should be UTF-8 starts as UTF-16 does without a mark. English in UTF-16 would pass for valid UTF-8.
void refuse_unmarked_utf16(std::string_view start, const std::string& path);

}  // namespace millrace::detail
