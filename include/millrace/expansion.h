// Transforms that cross between C++ and Beam's other languages. Link `Millrace::expansion`.
#pragma once

#include "millrace/expansion/expansion_service.h"
#include "millrace/expansion/java_transform.h"
