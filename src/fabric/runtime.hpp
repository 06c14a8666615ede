// What the whole process shares: the FI_TERN_ variables, the EAL and the open contexts.
#pragma once

#include <rdma/providers/fi_prov.h>

#include <memory>

#include <tern/tern.hpp>

namespace tern::fabric {

extern fi_provider provider;

void define_variables();

/// From TERN_CONF, TERN_ variables and FI_TERN_LINK. `link` is empty if the user named none. It
/// starts nothing. Throws Error.
Config read_config();

/// The context for the user's link, or else for kernel UDP at `address`. Throws Error.
std::shared_ptr<Context> open_context(const Address& address);

/// Cleans up an EAL that was started from FI_TERN_EAL_ARGS, if nothing uses it.
void stop_runtime();

}  // namespace tern::fabric
