# The simulator and fuzzer run for long, so unlike `not_fast` this is optimised under sanitizers too.
quick_build = ['optimization=1', 'debug=false']

simulator = declare_dependency(
  link_with: static_library(
    'simulator',
    'sim/crowd.cpp',
    'sim/driver.cpp',
    'sim/fabric.cpp',
    'sim/flows.cpp',
    'sim/ledger.cpp',
    'sim/liar.cpp',
    'sim/network.cpp',
    'sim/random_run.cpp',
    'sim/run.cpp',
    'sim/scenarios.cpp',
    'sim/service_traffic.cpp',
    'sim/tagged_traffic.cpp',
    'sim/world.cpp',
    'support/scattered.cpp',
    cpp_pch: '../pch/library.hpp',
    dependencies: tern_internals,
    override_options: quick_build,
  ),
  dependencies: tern_internals,
)

executable('tern-sim', 'sim/main.cpp', dependencies: [simulator, cli11], override_options: not_fast)
executable('tern-fabric', 'sim/fabric_main.cpp', dependencies: [simulator, cli11], override_options: not_fast)

# It uses std::aligned_storage, which C++23 deprecates.
rapidcheck = declare_dependency(
  compile_args: '-Wno-deprecated-declarations',
  dependencies: compiler.find_library('rapidcheck'),
)

test_support = declare_dependency(
  link_with: static_library(
    'test_support',
    'api/two_workers.cpp',
    'support/main.cpp',
    'support/wires.cpp',
    dependencies: [tern_dep, dpdk, dependency('gmock', include_type: 'system')],
    # The fuzzer links these without their main().
    override_options: not_fast + ['unity=off'],
  ),
  dependencies: [simulator, dependency('gmock', include_type: 'system'), rapidcheck],
)

suites = {
  'unit': [
    'unit/crypto_test.cpp',
    'unit/ethdev_test.cpp',
    'unit/mempool_test.cpp',
    'unit/messaging_test.cpp',
    'unit/poison_test.cpp',
    'unit/steering_test.cpp',
    'unit/transport_test.cpp',
    'unit/udp_test.cpp',
    'unit/wire_test.cpp',
  ],
  'sim': [
    'sim/bad_frames_test.cpp',
    'sim/congestion_test.cpp',
    'sim/connection_test.cpp',
    'sim/failure_test.cpp',
    'sim/mtu_test.cpp',
    'sim/pair.cpp',
    'sim/paths_test.cpp',
    'sim/recovery_test.cpp',
    'sim/secret_test.cpp',
    'sim/seeds_test.cpp',
    'sim/shallows_test.cpp',
    'sim/strangers_test.cpp',
    'sim/zero_copy_test.cpp',
  ],
  'links': [
    'links/conformance_test.cpp',
    'links/pci_test.cpp',
    'links/verbs_test.cpp',
    'links/zero_copy_test.cpp',
  ],
  'api': [
    'api/config_test.cpp',
    'api/engines_test.cpp',
    'api/guest_test.cpp',
    'api/handlers_test.cpp',
    'api/monitor_test.cpp',
    'api/overload_test.cpp',
    'api/peer_events_test.cpp',
    'api/remote_memory_test.cpp',
    'api/secret_test.cpp',
    'api/setup_test.cpp',
    'api/stream_test.cpp',
    'api/tags_test.cpp',
    'api/worker_test.cpp',
  ],
  'memory': ['api/memory_test.cpp'],
  'threads': ['api/request_test.cpp', 'api/threads_test.cpp'],
}

programs = []
foreach name, sources : suites
  program = executable(
    name + '-tests',
    sources,
    cpp_args: name == 'api' ? '-DTERN_SOURCE="@0@"'.format(meson.project_source_root()) : [],
    cpp_pch: sources.length() > 2 ? '../pch/tests.hpp' : [],
    dependencies: test_support,
    override_options: not_fast,
  )
  programs += program
  test(name, program, timeout: 600, is_parallel: false)
endforeach

# Only Clang can build it, but the linter needs its commands from any build.
fuzzer = executable(
  'tern-fuzz',
  'fuzz/application.cpp',
  'fuzz/frames.cpp',
  'fuzz/main.cpp',
  'fuzz/packets.cpp',
  'fuzz/records.cpp',
  cpp_pch: '../pch/library.hpp',
  link_args: '-fsanitize=fuzzer',
  dependencies: test_support,
  override_options: quick_build,
  build_by_default: get_option('fuzzing') != 'off',
)
if get_option('fuzzing') != 'off'
  programs += fuzzer
endif

# For scripts/count-instructions.
executable(
  'tern-cost',
  'cost/main.cpp',
  include_directories: '../apps',
  link_args: '-Wl,--wrap=rte_get_tsc_hz',
  link_with: traffic,
  dependencies: tool_support,
  build_by_default: false,
)

c_tests = executable(
  'c-tests',
  'api/c_test.c',
  c_args: ['-D_GNU_SOURCE', '-Wpedantic'],
  dependencies: [tern_dep, dpdk],
  link_language: 'cpp',
)
test('c', c_tests, timeout: 600, is_parallel: false)

test(
  'fabric',
  executable(
    'fabric-tests',
    'fabric/provider_test.cpp',
    'fabric/station.cpp',
    dependencies: [libfabric, dependency('gmock', main: true, include_type: 'system'), threads],
    override_options: quick_build,
  ),
  env: {'FI_PROVIDER': 'tern', 'FI_PROVIDER_PATH': meson.project_build_root() / 'src/fabric'},
  depends: provider,
  timeout: 600,
  is_parallel: false,
)

test(
  'tools',
  find_program('pytest-3'),
  args: ['-q', '-rs', '-p', 'no:cacheprovider', meson.current_source_dir() / 'e2e'],
  env: {'TERN_TEST_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
  depends: [tern_cat, tern_diag, tern_perf, tern_soak, provider] + examples + programs,
  timeout: 900,
  is_parallel: false,
)
