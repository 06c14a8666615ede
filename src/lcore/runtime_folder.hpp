// A runtime folder for this process alone, which holds its telemetry socket.
//
// In a shared one, a starting EAL connects to each socket that is there. That blocks if the owner
// is stopped, and two that start at once can take each other's.
#pragma once

#include <string>

namespace tern::lcore {

/// An EAL argument.
std::string own_file_prefix();

/// Around an EAL's start with that argument. The folder goes at exit, and so do those that killed
/// processes have left.
void remove_runtime_folder_at_exit();
void claim_runtime_folder();

}  // namespace tern::lcore
