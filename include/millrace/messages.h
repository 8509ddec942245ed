#pragma once

// This header turns messages into structs and back, for programs that link Millrace::messages.
#include "millrace/messages/decode.h"
#include "millrace/messages/encode.h"
#include "millrace/messages/json_format.h"
