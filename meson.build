project(
  'tern',
  ['c', 'cpp'],
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: [
    'buildtype=release',
    'debug=true',
    # Most of a file's time goes to the standard headers, which a group of files shares.
    'unity=on',
    'unity_size=16',
    'warning_level=2',
    'werror=true',
    'pkgconfig.relocatable=true',
  ],
)

compiler = meson.get_compiler('cpp')
needed = compiler.get_id() == 'gcc' ? '>= 16' : '>= 22'
if not compiler.version().version_compare(needed)
  error('Tern needs GCC 16 or Clang 22, but this is', compiler.get_id(), compiler.version())
endif

# Debian's Meson is too old to have these among the choices of c_std and cpp_std.
add_project_arguments('--std=c23', language: 'c')
add_project_arguments('--std=c++23', language: 'cpp')

add_project_arguments(
  '-Wshadow',
  '-Wconversion',
  '-Wnon-virtual-dtor',
  # DPDK's headers lay structs over packets and rings.
  '-fno-strict-aliasing',
  # Lets calls within a file be inlined in position-independent code.
  '-fno-semantic-interposition',
  # Wide loads of fields that were just stored one by one stall the fast path.
  '-fno-tree-slp-vectorize',
  # DPDK's -march would otherwise also tune for a CPU of 2008.
  '-mtune=generic',
  # The same code on x86, in a form that ThreadSanitizer can follow.
  '-DRTE_USE_C11_MEM_MODEL',
  # For rte_dev_dma_map, rte_eth_dev_conf_get and trace points.
  '-DALLOW_EXPERIMENTAL_API',
  language: 'cpp',
)

# Unoptimised, GCC warns of branches in DPDK's ring headers that are never taken.
if get_option('optimization') == '0' and compiler.get_id() == 'gcc'
  add_project_arguments('-Wno-stringop-overflow', '-Wno-stringop-overread', language: 'cpp')
endif

# Otherwise each file instantiates all of std::format again.
if compiler.get_id() == 'clang'
  add_project_arguments('-fpch-instantiate-templates', language: 'cpp')
endif

fuzzing = {
  'off': [],
  'quick': ['-fsanitize-coverage=inline-8bit-counters,pc-table'],
  'deep': ['-fsanitize=fuzzer-no-link'],
}
add_project_arguments(fuzzing[get_option('fuzzing')], language: 'cpp')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
fmt = dependency('fmt', include_type: 'system')
threads = dependency('threads')

subdir('src')
if meson.is_subproject()
  subdir_done()
endif
subdir('src/fabric')
subdir('apps')
if get_option('tests')
  subdir('tests')
endif

install_subdir('include/tern', install_dir: get_option('includedir'))
install_subdir('conf', install_dir: get_option('datadir') / 'tern')
install_data('wireshark/tern.lua', install_dir: get_option('datadir') / 'tern')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/tern')
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: get_option('datadir') / 'doc/tern')
