#include <cstdio>
#include <new>
#include <tuple>

#include "fabric/object.hpp"

namespace tern::fabric {

int error_of(Status status) {
  switch (status) {
    case Status::ok:
      return 0;
    case Status::try_again:
      return FI_EAGAIN;
    case Status::truncated:
      return FI_ETRUNC;
    case Status::no_match:
      return FI_ENOMSG;
    case Status::cancelled:
    case Status::closed:
      return FI_ECANCELED;
    case Status::bad_key:
      return FI_ENOKEY;
    case Status::access_denied:
    case Status::out_of_bounds:
    case Status::secret_mismatch:
      return FI_EACCES;
    case Status::peer_unreachable:
    case Status::path_broken:
      return FI_EHOSTUNREACH;
    case Status::peer_closed:
    case Status::peer_reset:
      return FI_ECONNRESET;
    case Status::peer_refused:
    case Status::version_mismatch:
      return FI_ECONNREFUSED;
    case Status::too_many_peers:
      return FI_ENOSPC;
    case Status::misaligned:
    case Status::invalid_buffer:
    case Status::invalid_claim:
    case Status::invalid_argument:
      return FI_EINVAL;
    default:
      return FI_EIO;
  }
}

void complain(std::string_view text) noexcept {
  std::ignore = std::fprintf(stderr, "tern: %.*s\n", static_cast<int>(text.size()), text.data());
}

int result_of_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return -refusal.error;
  } catch (const std::bad_alloc&) {
    return -FI_ENOMEM;
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    const int code = ours != nullptr ? error_of(ours->status()) : FI_EOTHER;
    if (code != FI_EAGAIN) {
      complain(error.what());
    }
    return -code;
  }
}

}  // namespace tern::fabric
