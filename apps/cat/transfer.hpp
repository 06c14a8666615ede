// The sender says hello, sends its input in chunks, and ends with an empty one. The listener
// answers with one verdict, once it has written everything or has failed.
#pragma once

#include <cstdint>

#include <tern/tern.hpp>

namespace tern::apps {

/// Throws if stdin or stdout, whichever is named, is closed.
void require_open(int stream);

/// These return only if every byte was written; otherwise they throw.
void send_stdin(Context& context, std::uint16_t port, const Address& listener);
void receive_to_stdout(Context& context, std::uint16_t port);

}  // namespace tern::apps
