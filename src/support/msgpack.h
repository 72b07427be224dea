// MessagePack documents, whole or with one long array that is written item by item.
#pragma once

#include <cstddef>
#include <string>

#include "support/json.h"

namespace heddle {

std::string to_msgpack(const Json& value);

// The map `members` with one more, `key`: an array of `count` items, whose bytes the caller appends.
std::string msgpack_with_open_array(Json members, const std::string& key, std::size_t count);

}  // namespace heddle
