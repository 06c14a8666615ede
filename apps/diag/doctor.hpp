#pragma once

#include <filesystem>

namespace tern::diag {

/// Prints what the machine under `root` offers Tern, and how to mend what it lacks. It only reads.
void run_doctor(const std::filesystem::path& root);

}  // namespace tern::diag
