# For each NAME_fuzz.cpp, the sources in drivers/ that it needs. tools/fuzz builds and runs them.
feed_writer = ['feed/calendar', 'feed/feed_writer', 'feed/keys', 'feed/sessions', 'feed/tally',
  'feed/wire_session', 'port/endpoint']
link_parser = ['link/codec', 'link/secret', 'link/unpacker']
link_pair = link_parser + ['link/acceptor', 'link/aead',
  'link/asks', 'link/cipher', 'link/congestion',
  'link/handshake', 'link/items', 'link/ledger', 'link/outbox', 'link/receiver',
  'link/receiver_handshake', 'link/sender', 'link/sender_feedback', 'link/window', 'port/endpoint',
  '../tests/drivers/link/journal']
fuzz_targets = {
  'link_parser': link_parser,
  'link_receiver': link_pair,
  'link_sender': link_pair,
  'binary_file': feed_writer + ['feed/binary_file', 'feed/describe', 'feed/synthetic_itch',
    'port/byte_source', 'port/input_file', 'port/read_ahead'],
  'datagram': feed_writer + ['feed/arbiter', 'feed/arbiter_doubts', 'feed/arbiter_rivals',
    'feed/describe', 'feed/doubts', 'feed/feed_handler', 'feed/held_packets', 'feed/holes',
    'feed/line', 'feed/requester', 'feed/synthetic_itch'],
  'soup_client': feed_writer + ['feed/soup', 'feed/soup_client'],
  'frame': ['port/arp', 'port/frame', 'port/igmp', 'port/ip_host'],
  'credentials': ['../tools/cli/credentials_file', '../tools/cli/line_reader',
    '../tools/cli/process'],
  'outputs': feed_writer + ['feed/soup', 'out/answers',
    'out/catalog', 'out/context', 'out/options', 'out/reader', 'out/request_gate',
    'out/soup_dialogue', 'port/worker'],
}
# These take their sources in groups, each compiled as one file, which reads the headers only once.
replay_group = ['engine/replay/look_up', 'engine/replay/publisher']
fuzz_groups = {
  'journal': [replay_group,
    ['engine/journal/checkpoint', 'engine/journal/contents', 'engine/journal/directory',
      'engine/journal/epochs', 'engine/journal/index_builder', 'engine/journal/index_reader',
      'engine/journal/latest', 'engine/journal/recovery', 'engine/journal/seek',
      'engine/journal/segment', 'engine/journal/segment_cache', 'engine/journal/summary',
      'engine/stream/journal_reader', 'engine/client/cursor', 'engine/client/sources']],
  'control': [replay_group,
    ['engine/fanout/filter', 'engine/replay/scheduler',
      'engine/stream/client', 'engine/stream/housekeeper', 'engine/stream/ingress']],
  'config': [['tools/cli/config_file', 'tools/cli/settings', 'tools/cli/options', 'tools/cli/values',
      'tools/cli/hosting', 'tools/cli/serve', 'drivers/host/addresses', 'drivers/host/config']],
}
fuzz_targets += {'journal': [], 'control': [], 'config': []}
# The options' other parsers come from this build.
fuzz_inputs = {'config': [
  static_library('fuzz-cli', objects: fanwire_exe.extract_all_objects(recursive: false),
    link_language: 'cpp', build_by_default: false),
  host_lib, route_lib, remote_lib, discovery_lib, cascade_lib, gateway_lib, link_lib, out_lib, feed_lib, port_lib]}
fuzz_flags = {'config': ['-Wl,--wrap=getaddrinfo,--wrap=open64',
  '-ltomlplusplus', '-ledlib', '-lsystemd']}

# libFuzzer needs Clang. It compiles only the code under test; the engine comes from this build.
clang = find_program('clang++-16', required: false, disabler: true)
sanitize = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
instrument = [clang, sanitize, '-Wno-pragma-once-outside-header', '-std=c++20', '-march=x86-64-v2', '-O1', '-gline-tables-only',
  '-ffunction-sections', '-D_GLIBCXX_ASSERTIONS', '-DTOML_HEADER_ONLY=0']
foreach folder : ['drivers', 'drivers/remote/include', 'engine', 'engine/include', 'tests', 'tools/cli', 'tools/support']
  instrument += '-I' + meson.project_source_root() / folder
endforeach
# Unused functions are dropped, so that what only they call needs no compiling.
fuzz_libraries = ['-Wl,--gc-sections', '-Wl,--as-needed', '-lfmt', '-lhwloc', '-lcrypto', '-lisal',
  '-lpcap', '-lz', '-lzstd', '-lxxhash', '-labsl_strings', '-labsl_time', '-labsl_time_zone',
  '-labsl_civil_time', '-labsl_int128', '-labsl_throw_delegate', '-lsodium']

empty = configure_file(output: 'empty.cpp', configuration: {})
fuzz_objects = {}
fuzz_sources = ['write_seeds.cpp']
foreach name, drivers : fuzz_targets
  fuzz_sources += name + '_fuzz.cpp'
  groups = [['tests/fuzz/write_seeds'], ['tests/fuzz' / name + '_fuzz']] + fuzz_groups.get(name, [])
  foreach driver : drivers
    groups += [['drivers' / driver]]
  endforeach
  objects = []
  foreach group : groups
    object = group[0].underscorify() + '.o'
    if object not in fuzz_objects
      includes = []
      foreach source : group
        includes += ['-include', meson.project_source_root() / source + '.cpp']
      endforeach
      fuzz_objects += {object: custom_target(input: empty, output: object,
        depfile: object + '.d',
        command: [instrument, includes, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])}
    endif
    objects += [fuzz_objects[object]]
  endforeach
  custom_target(input: [objects, fuzz_inputs.get(name, []), engine_lib], output: name + '_fuzz',
    command: [clang, sanitize, '@INPUT@', fuzz_libraries, fuzz_flags.get(name, []), '-o', '@OUTPUT@'])
endforeach

# Never built: it gives clang-tidy the flags for these sources.
static_library('fuzz-lint', fuzz_sources, dependencies: [engine_internals_dep, host_dep, test_dep],
  include_directories: '../../tools/cli', build_by_default: false)
