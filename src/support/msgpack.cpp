#include "support/msgpack.h"

#include <nlohmann/json.hpp>

namespace heddle {

std::string to_msgpack(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

std::string msgpack_with_open_array(Json members, const std::string& key, std::size_t count) {
  members[key] = Json::array_t(count);  // each null is one byte, at the very end
  const std::string bytes = to_msgpack(members);
  return bytes.substr(0, bytes.size() - count);
}

}  // namespace heddle
