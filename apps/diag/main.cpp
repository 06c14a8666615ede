#include <CLI/CLI.hpp>

#include "common/tool.hpp"
#include "diag/doctor.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Finds out why Tern does not work here.", "tern-diag");
  std::string root = "/";
  app.require_subcommand(1);
  app.add_subcommand("doctor", "Check this machine, and print the command that fixes each problem")
      ->add_option("--root", root, "Read sys, proc and dev under this folder instead")
      ->check(CLI::ExistingDirectory);
  return tern::apps::Tool().run(app, argc, argv, [&] { tern::diag::run_doctor(root); });
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
