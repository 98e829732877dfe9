#pragma once

#include <civetweb.h>

#include <array>
#include <cstdint>
#include <string>

#include "fanwire/types.hpp"

namespace fanwire {

/// The body of /metrics on a loopback port. For the benchmarks and the tests. Throws Error.
inline std::string scrape(std::uint16_t port, const char* encoding = "identity") {
  std::array<char, 16384> buffer{};
  mg_connection* const connection =
      mg_download("127.0.0.1", port, 0, buffer.data(), buffer.size(),
                  "GET /metrics HTTP/1.0\r\nAccept-Encoding: %s\r\n\r\n", encoding);
  if (connection == nullptr) throw Error(std::string("cannot scrape: ") + buffer.data());
  const int status = mg_get_response_info(connection)->status_code;
  std::string body;
  for (int size = 0; (size = mg_read(connection, buffer.data(), buffer.size())) > 0;) {
    body.append(buffer.data(), static_cast<std::size_t>(size));
  }
  mg_close_connection(connection);
  if (status != 200) throw Error("a scrape got the status " + std::to_string(status));
  return body;
}

}  // namespace fanwire
